//! `StoreKey`: what the durable client needs to keep a request, and to order it again.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use zeroize::Zeroizing;

use super::OrderBuilder;
use super::requests::{Keywords, draft, finish_standing};
use crate::crypto::store_key::{self, OVERHEAD};
use crate::json::room;
use crate::order::{Draft, Entropy};
use crate::py::args::{Any, Ours};
use crate::py::network::Ask;
use crate::py::signer::Signer;
use crate::py::{call, keys, value};

/// A request, its ask and its label, then `units_out`, `custom_id`, `expires_at`, `expect` and
/// `respell`.
type Recipe<'py> = (Any<'py>, Bound<'py, Ask>, Vec<u8>, [Option<Any<'py>>; 4], bool);

#[pyclass(frozen, module = "vorq_fast._core")]
pub struct StoreKey(Arc<store_key::StoreKey>);

#[pymethods]
impl StoreKey {
    #[new]
    fn new(signer: Ours<Signer>) -> PyResult<Self> {
        keys::store(|| Ok(store_key::StoreKey::of(signer.0.result_key()))).map(Self)
    }

    fn encrypt<'py>(
        &self,
        py: Python<'py>,
        job_id: &str,
        plain: &[u8],
    ) -> PyResult<Bound<'py, PyBytes>> {
        let boxed = call::run(py, plain.len(), || {
            let mut boxed = room::concat(&[&[0; OVERHEAD], plain]);
            self.0.encrypt(job_id.as_bytes(), &mut boxed).map(|()| boxed)
        });
        value::bytes(py, &boxed?)
    }

    fn decrypt<'py>(
        &self,
        py: Python<'py>,
        job_id: &str,
        boxed: &[u8],
    ) -> PyResult<Bound<'py, PyBytes>> {
        let open = || self.0.decrypt(job_id.as_bytes(), &mut room::copy(boxed)).map(room::copy);
        value::bytes(py, &call::run(py, boxed.len(), open)?)
    }

    /// An order or a refusal for each recipe. Equal labels give a request the same job id.
    fn build<'py>(
        &self,
        builder: &Bound<'py, OrderBuilder>,
        recipes: Vec<Recipe<'py>>,
        now: u64,
    ) -> PyResult<Vec<Any<'py>>> {
        let (py, builder) = (builder.py(), builder.get());
        let (mut drafts, mut seeds, mut size) = (Vec::new(), Vec::new(), 0);
        for (request, ask, label, keywords, respell) in &recipes {
            let keywords = Keywords(keywords.each_ref().map(Option::as_ref), *respell);
            let ask = &ask.get().0;
            let drafted = draft(&builder.0.sealer, request, ask, keywords, now);
            match &drafted {
                Ok(draft) => {
                    size += draft.container.len();
                    seeds.push((label, ask.box_key));
                }
                Err(error) if call::is_fatal(error) => return Err(call::exception(error, None)),
                Err(_) => {}
            }
            drafts.push(drafted);
        }
        let finish = |drafts: &mut [&mut Draft]| {
            let mut entropy = Zeroizing::new(vec![Entropy::default(); drafts.len()]);
            for ((draft, (label, to)), entropy) in drafts.iter().zip(&seeds).zip(&mut *entropy) {
                self.0.derive_entropy(label, to, &draft.container, entropy);
            }
            Ok(builder.write(builder.0.finish_with(drafts, &entropy)?))
        };
        // The curve arithmetic of 16 orders takes as long as a large call does.
        let work = size + recipes.len() * (call::LARGE / 16);
        let built = call::run(py, work, || finish_standing(drafts, finish))?;
        let deliver = |each| match each {
            Ok(written) => builder.deliver(py, written).map(Bound::into_any),
            Err(error) => call::exception(&error, None).into_bound_py_any(py),
        };
        built.into_iter().map(deliver).collect()
    }

    fn __reduce__(&self) -> PyResult<()> {
        keys::refuse_pickling()
    }
}
