"""Quality control of crowd-labelled text."""

from crowdsift.artifacts._audit import Audit, Predictability, audit
from crowdsift.artifacts._compare import compare_audits
from crowdsift.artifacts._files import audit_files

__all__ = ["Audit", "Predictability", "audit", "audit_files", "compare_audits"]
