"""Maps ClusterResourceQuotas to the namespaces that they select. A port of OpenShift's cluster quota mapping."""

from ._quotas import cluster_quota

__all__ = ["cluster_quota"]
