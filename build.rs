//! Tells the binding which Python it is built for, as `cfg` flags such as `Py_3_12`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "python")]
    pyo3_build_config::use_pyo3_cfgs();
}
