import jax
import jax.numpy as jnp
import numpy as np
import pytest

from conceptax.models.segments import repeatable_sum, repeatable_take


def test_fixed_point_sums_are_accurate_in_any_order():
    generator = np.random.default_rng(0)
    ids = generator.integers(60, size=20_000)  # 50 and up are padding
    values = (generator.lognormal(size=len(ids)) * 10.0 ** (ids % 30 - 20)).astype(np.float32)
    sums = repeatable_sum(values, ids, 50)
    assert np.asarray(sums) == pytest.approx(np.bincount(ids, values)[:50], rel=1e-6, abs=0)
    order = generator.permutation(len(ids))
    assert np.array_equal(repeatable_sum(values[order], ids[order], 50), sums)
    assert np.isnan(repeatable_sum(jnp.array([1, jnp.nan]), jnp.array([0, 0]), 2)).tolist() == [
        True,
        False,
    ]


def test_their_gradients_are_the_plain_ones():
    table = jnp.arange(8.0).reshape(4, 2)
    index, ids = jnp.array([0, 3, 3, 1, 0]), jnp.array([1, 0, 1, 2, 1])

    def plain(table):
        return jnp.sin(jax.ops.segment_sum(table[index] ** 2, ids, 2)).sum()

    def repeatable(table):
        return jnp.sin(repeatable_sum(repeatable_take(table, index, 4) ** 2, ids, 2)).sum()

    assert np.asarray(jax.grad(repeatable)(table)) == pytest.approx(
        np.asarray(jax.grad(plain)(table)), abs=1e-3
    )
