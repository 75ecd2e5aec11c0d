"""The toolkit inside scikit-learn: a feature selector, best-subset models, and blends."""

try:
    import sklearn.frozen  # noqa: F401  (new in 1.6)
except ImportError as error:
    raise ImportError(
        "toolkit.estimators needs scikit-learn 1.6 or later: "
        "pip install 'principal-toolkit[sklearn]'"
    ) from error

from toolkit.estimators.classifier import BlendClassifier
from toolkit.estimators.models import SubsetClassifier, SubsetRegressor
from toolkit.estimators.regressor import BlendRegressor
from toolkit.estimators.selector import PrincipalVariables
from toolkit.estimators.training import out_of_fold

__all__ = [
    "BlendClassifier",
    "BlendRegressor",
    "PrincipalVariables",
    "SubsetClassifier",
    "SubsetRegressor",
    "out_of_fold",
]
