//! The three steps apart: a sealer, the sealed order that it makes, and that order once signed.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use super::budget;
use super::requests::{Keywords, draft, draft_many};
use crate::error::Result;
use crate::network::{Account, Address, Venue};
use crate::order::{self, Payer, Signature};
use crate::py::args::{self, Any, Arg, Ours};
use crate::py::batch::Batch;
use crate::py::call::{self, clock, guarded};
use crate::py::keys::box_public_key;
use crate::py::money::Fees;
use crate::py::network::{Ask, Network, Terms};
use crate::py::order::{Order, Written};
use crate::py::signer::Signer;
use crate::py::value::{self, Atomic, exports, hex, methods};

exports!(; Sealer, SealedOrder, SignedOrder);

/// Counts and seals for an owner whose key is elsewhere, or whose fees are not yet known.
#[pyclass(frozen, module = "vorq_fast")]
struct Sealer(order::Sealer);

#[pymethods]
impl Sealer {
    #[new]
    #[pyo3(signature = (owner, result_key, network, max_amount=None))]
    fn new(owner: &Any, result_key: &Any, network: Ours<Network>, max_amount: Arg) -> Result<Self> {
        let owner = Arc::new(match network.0.venue {
            Venue::Chain(_) => Account::new(Address(args::fixed("owner", owner)?), None),
            Venue::Private(_) => Account::of_ed25519(args::fixed("owner", owner)?),
        });
        let result_key = box_public_key("result_key", result_key)?;
        let budget = budget(None, max_amount, &network.0)?;
        Ok(Self(order::Sealer::new(Arc::clone(&network.0), owner, &result_key, budget)))
    }

    /// Respells, counts and seals one request. The arguments are those of `OrderBuilder.build`.
    #[pyo3(signature = (request, ask, units_out=None, custom_id=None, expires_at=None, expect=None, *, respell=true))]
    fn seal(
        &self,
        request: &Any,
        ask: Ours<Ask>,
        units_out: Arg,
        custom_id: Arg,
        expires_at: Arg,
        expect: Arg,
        respell: bool,
    ) -> Result<SealedOrder> {
        let keywords = Keywords([units_out, custom_id, expires_at, expect], respell);
        let mut draft = draft(&self.0, request, &ask.0, keywords, clock())?;
        let size = draft.container.len();
        call::run(request.py(), size, || {
            Ok(SealedOrder(self.0.finish(&mut [&mut draft])?.remove(0)))
        })
    }

    /// `seal` for many requests, on all cores. `ask` and each of its keywords may be a list.
    #[pyo3(signature = (requests, ask, threads=None, return_exceptions=false, *, units_out=None, custom_id=None, expires_at=None, expect=None, respell=true))]
    fn seal_many<'py>(
        &self,
        requests: &Any<'py>,
        ask: &Any<'py>,
        threads: Arg<'_, 'py>,
        return_exceptions: bool,
        units_out: Arg<'_, 'py>,
        custom_id: Arg<'_, 'py>,
        expires_at: Arg<'_, 'py>,
        expect: Arg<'_, 'py>,
        respell: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let batch = Batch::new("requests", requests, threads, return_exceptions)?;
        let keywords = Keywords([units_out, custom_id, expires_at, expect], respell);
        let deliver = |sealed| SealedOrder(sealed).into_bound_py_any(requests.py());
        draft_many(&self.0, batch, ask, keywords, |drafts| self.0.finish(drafts), deliver)
    }
}

/// A container and its terms. Until it is signed, it commits nobody.
#[pyclass(frozen, module = "vorq_fast")]
struct SealedOrder(order::SealedOrder);

methods!(
    impl SealedOrder {
        getters! { |self, py|
            job_id: String = hex(self.0.job_id);
            owner: &str = &self.0.owner.checksummed;
            terms: PyResult<Bound<'py, Terms>> = value::bound(py, Terms(self.0.terms));
            /// The most that the job can be charged, before fees.
            cap: Atomic = Atomic(self.0.terms.cap());
            container: PyResult<Bound<'py, PyBytes>> = value::bytes(py, &self.0.container);
            /// What the owner signs: the EIP-712 digest, or on a private network the message.
            to_sign: Result<Vec<u8>> = self.0.to_sign();
        }

        fn sign(&self, signer: Ours<Signer>) -> Result<SignedOrder> {
            let signer = &signer.0;
            guarded(|| self.0.sign(signer)).map(SignedOrder)
        }

        /// Takes the signature of an outside signer, and refuses any but the owner's.
        fn with_signature(&self, signature: &Any) -> Result<SignedOrder> {
            let signature = match self.0.network.venue {
                Venue::Chain(_) => Signature::Wallet(args::fixed("signature", signature)?),
                Venue::Private(_) => Signature::Ed25519(args::fixed("signature", signature)?),
            };
            guarded(|| self.0.with_signature(signature)).map(SignedOrder)
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            value::show(this, &["job_id", "owner", "cap"])
        }
    }
);

/// A sealed and signed order with no amount yet. Under rules 0.3.1 its signature alone can spend.
#[pyclass(frozen, module = "vorq_fast")]
pub struct SignedOrder(pub order::SignedOrder);

methods!(
    impl SignedOrder {
        getters! { |self, py|
            job_id: String = hex(self.0.sealed().job_id);
            owner: &str = &self.0.sealed().owner.checksummed;
            terms: PyResult<Bound<'py, Terms>> = value::bound(py, Terms(self.0.sealed().terms));
            /// The most that the job can be charged, before fees.
            cap: Atomic = Atomic(self.0.sealed().terms.cap());
            container: PyResult<Bound<'py, PyBytes>> = value::bytes(py, &self.0.sealed().container);
            signature: String = hex(self.0.head().signature.bytes());
            /// Whether the container is too large for a single job's body.
            needs_upload: bool = order::Order::needs_upload(self.0.sealed().container.len());
            /// The signed terms alone, which ask the coordinator for a quote.
            quote_body: Vec<u8> = self.0.head().quote_body(&self.0.sealed().network);
        }

        /// What the order would lock under these fees: cap + fee + gas_fee.
        #[pyo3(signature = (fees, max_amount=None))]
        fn amount(&self, fees: Ours<Fees>, max_amount: Arg) -> Result<Atomic> {
            self.0.amount(budget(Some(&fees), max_amount, &self.0.sealed().network)?).map(Atomic)
        }

        /// The EIP-712 digest of the payment, or `None` where an order carries none.
        fn payment_to_sign(&self, fees: Ours<Fees>) -> Result<Option<[u8; 32]>> {
            Ok(self.0.payment_to_sign(self.amount(fees, None)?.0))
        }

        /// The finished order. Rules 0.2.0 on a chain need `signer`, or an outside `auth_sig`.
        #[pyo3(signature = (fees, signer=None, *, auth_sig=None, max_amount=None))]
        fn pay<'py>(
            &self,
            py: Python<'py>,
            fees: Ours<Fees>,
            signer: Option<Ours<Signer>>,
            auth_sig: Arg,
            max_amount: Arg,
        ) -> PyResult<Bound<'py, Order>> {
            let network = &self.0.sealed().network;
            let budget = budget(Some(&fees), max_amount, network)?;
            let payer = match (auth_sig, signer) {
                (Some(signature), _) => Payer::Signature(args::fixed("auth_sig", signature)?),
                (None, Some(signer)) => Payer::Key(&signer.get().0),
                (None, None) => Payer::Nobody,
            };
            let written = guarded(|| Ok(Written::new(self.0.pay(budget, payer)?, network)))?;
            Bound::new(py, written.deliver(py, network, budget.fees)?)
        }

        fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
            value::show(this, &["job_id", "owner", "cap"])
        }
    }
);
