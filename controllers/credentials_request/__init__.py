"""Provisions the Secrets that CredentialsRequests ask for. A port of OpenShift's cloud credential operator."""

from ._controller import credentials_request

__all__ = ["credentials_request"]
