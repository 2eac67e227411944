"""Every private name of the SDK that we use. Recheck this file for a new version."""

import vorq
from vorq._batches import BatchHandle as BatchHandle
from vorq._client import DEFAULT_BASE_URL as DEFAULT_BASE_URL
from vorq._params import check_input as check_input
from vorq._terms import ChainContext as ChainContext
from vorq._terms import OrderTerms as OrderTerms

from .. import WalletSigner


def wallet_of(signer: vorq.WalletSigner) -> WalletSigner:
    return WalletSigner(signer._account.key)
