"""Sixteen IPUs, beside JAX on sixteen CPU devices. JAX is imported late, so that other cases need none."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import heat
import ipupy as ipu
import numpy as np
from numpy.typing import NDArray

from . import Work, case, loaded, repeated
from .operations import all_reduce_engine

if TYPE_CHECKING:
    from jax import Array

DEVICES = 16
AXIS = "devices"
STEPS = 10
# The plate of the other stencils, on every tile. Each IPU has the band of rows that a JAX device has.
TILING = heat.Tiling(down=1472, across=16, height=8, width=256)


def sharded(
    function: Callable[["Array"], "Array"], data: NDArray[np.float32], *, donate: bool = False
) -> tuple[Callable[["Array"], "Array"], "Array"]:
    """The function, jitted to run on each device's rows, and the data, already on the devices."""
    import jax

    jax.config.update("jax_num_cpu_devices", DEVICES)
    mesh, rows = jax.sharding.Mesh(jax.devices("cpu"), (AXIS,)), jax.sharding.PartitionSpec(AXIS)
    mapped = jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows)
    placed = jax.device_put(data, jax.sharding.NamedSharding(mesh, rows))
    return jax.jit(mapped, donate_argnums=(0,) if donate else ()), placed


def diffuse_band(band: "Array") -> "Array":
    import jax.numpy as jnp
    from jax import lax

    index, down = lax.axis_index(AXIS), [(i, i + 1) for i in range(DEVICES - 1)]
    north = lax.ppermute(band[-1:], AXIS, down)
    south = lax.ppermute(band[:1], AXIS, [(b, a) for a, b in down])
    above = jnp.concatenate([jnp.where(index == 0, band[:1], north), band[:-1]])
    below = jnp.concatenate([band[1:], jnp.where(index == DEVICES - 1, band[-1:], south)])
    left = jnp.concatenate([band[:, :1], band[:, :-1]], axis=1)
    right = jnp.concatenate([band[:, 1:], band[:, -1:]], axis=1)
    return (1 - 4 * heat.ALPHA) * band + heat.ALPHA * (above + below + left + right)


@case("JAX shard_map", at_most=0.33, rounds=3)
def jax_stencil_16_ipus() -> tuple[Work, Work]:
    from jax import lax

    plate = np.random.default_rng(0).random(TILING.shape, dtype=np.float32)
    device = ipu.IPUModel(num_ipus=DEVICES).create_device()
    engine = loaded(*heat.build(device.target, STEPS, TILING), device)
    engine.write_tensor("plate", plate)
    # As on our side, the whole loop is compiled, and the plate is updated where it lies.
    solve, bands = sharded(
        lambda band: lax.fori_loop(0, STEPS, lambda _, old: diffuse_band(old), band), plate, donate=True
    )

    def peer() -> None:
        nonlocal bands
        bands = solve(bands).block_until_ready()

    engine.run()
    peer()
    # A copy, since a buffer that NumPy still views cannot be donated.
    np.testing.assert_allclose(engine.read_tensor("plate"), bands.copy(), rtol=1e-5)
    return engine.run, peer


@case("JAX psum", at_most=0.8)
def jax_all_reduce() -> tuple[Work, Work]:
    from jax import lax

    engine, data = all_reduce_engine()
    psum, rows = sharded(lambda row: lax.psum(row, AXIS), data)
    np.testing.assert_array_equal(engine.read_tensor("out"), psum(rows))

    def peer() -> None:
        # Dropping each result at once lets the next one reuse its memory.
        psum(rows).block_until_ready()

    return repeated(3, engine.run, peer)
