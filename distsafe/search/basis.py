"""Ridge regression on the inputs of a policy's readout layer."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse

from distsafe.policies.encoding import Features
from distsafe.policies.network import NetworkPolicy


@dataclass(frozen=True)
class Basis:
    """A row per decision and a column per row of the readout. Sparse one-hot for a table."""

    matrix: np.ndarray | scipy.sparse.csr_array

    @classmethod
    def of(cls, policy: NetworkPolicy, features: Features) -> "Basis":
        ones = np.ones((len(features.distinct), 1), dtype=np.float32)
        if policy.encoding.is_table and not policy.architecture.hidden:
            # The bias serves only rows of no known state, which keeps every Gram matrix diagonal.
            one_hot = scipy.sparse.csr_array(features.distinct)
            unknown = scipy.sparse.csr_array(ones * (not policy.encoding.width))
            return cls(scipy.sparse.hstack([one_hot, unknown], format="csr")[features.index])
        parts = policy.architecture.readout_inputs(policy.parameters, features.distinct)
        return cls(features.expand(np.hstack([*parts, ones])))

    @property
    def is_table(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    def gram(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The weighted sum of the rows' outer products; for a table, its diagonal."""
        if self.is_table:
            return self.project(np.ones(self.matrix.shape[0]) if weights is None else weights)
        rows = self.matrix
        if weights is not None:
            used = np.flatnonzero(weights)
            rows = rows[used] * np.sqrt(weights[used], dtype=np.float32)[:, None]
        return (rows.T @ rows).astype(np.float64)

    def project(self, values: np.ndarray) -> np.ndarray:
        return (self.matrix.T @ values.astype(np.float32)).astype(np.float64)

    def predict(self, coefficients: np.ndarray) -> np.ndarray:
        return self.matrix @ coefficients.astype(np.float32)


def ridge(gram: np.ndarray, projections: np.ndarray, penalty: float) -> np.ndarray:
    """Coefficients for each column of `projections`. The bias, last, is penalised less."""
    if gram.ndim == 1:
        return projections / (gram + penalty)[:, None]
    penalties = np.append(np.full(len(gram) - 1, penalty), min(penalty, 1.0))
    # Single-precision sums leave the Gram matrix slightly indefinite.
    penalties += 1e-5 * gram.diagonal()
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(gram + np.diag(penalties)), projections)
