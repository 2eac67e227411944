"""The `vorq` SDK's public names, with this package doing the counting, sealing and signing.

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
    JobHandle,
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

from .client import Client
from .keys import CheckedWalletSigner as WalletSigner
from .keys import FastCipher, FastSigner
from .results import UnreadableResult
from .sync import SealingTransport, mint_session_token, sealing_http_client

__all__ = [
    "AuthenticationError",
    "BatchFailed",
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
