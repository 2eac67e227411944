"""The `vorq` SDK's public names, over this package's orders and protocol.

Change `import vorq` to `from vorq_fast import sdk as vorq`. It needs the `sdk` extra.
"""

from . import _supported as _supported

# isort: split

from vorq import (
    AuthenticationError,
    BatchFailed,
    Cipher,
    EmbeddingResult,
    EscrowKeyUnverified,
    JobError,
    JobFailed,
    MediaResult,
    NotFoundError,
    ResultIntegrityError,
    SealedBoxCipher,
    Signer,
    StateConflictError,
    TextResult,
    ValidationError,
    VerificationError,
    Verifier,
    VorqError,
    WaitTimeout,
)

from .batch_handle import BatchHandle
from .blocking import mint_session_token
from .client import Client
from .handles import JobHandle
from .keys import CheckedWalletSigner as WalletSigner
from .keys import FastCipher, FastSigner
from .results import UnreadableResult
from .transport import SealingTransport, sealing_http_client

__all__ = [
    "AuthenticationError",
    "BatchFailed",
    "BatchHandle",
    "Cipher",
    "Client",
    "EmbeddingResult",
    "EscrowKeyUnverified",
    "FastCipher",
    "FastSigner",
    "JobError",
    "JobFailed",
    "JobHandle",
    "MediaResult",
    "NotFoundError",
    "ResultIntegrityError",
    "SealedBoxCipher",
    "SealingTransport",
    "Signer",
    "StateConflictError",
    "TextResult",
    "UnreadableResult",
    "ValidationError",
    "VerificationError",
    "Verifier",
    "VorqError",
    "WaitTimeout",
    "WalletSigner",
    "mint_session_token",
    "sealing_http_client",
]
