"""Short forms of a questionnaire's scales: the items whose plain sum is best, proven."""

from toolkit.scales.result import ShortForm
from toolkit.scales.shortening import short_form

__all__ = ["ShortForm", "short_form"]
