"""One relatedness model applied to one set of slots."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import jax.numpy as jnp
import numpy as np

from conceptax.datasets.join import Block, join, map_blocks
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.ragged import bucket, padded
from conceptax.datasets.slots import Slots
from conceptax.datasets.user_features import VectorTable, user_feature
from conceptax.inference.blocks import PaddedBlock
from conceptax.inference.pair_features import VECTOR_FEATURES, slot_columns
from conceptax.inference.posterior import mean_inclusion, mean_posterior, refuse_faults
from conceptax.inference.relatedness import ONE_AT_A_TIME, Relatedness, draw_count

type Uncertainty = Literal["both", "counts", "relatedness"]

PREDICTION_DRAWS = 32
INTERVAL_DRAWS = 400


@dataclass(eq=False)
class Predictor:
    kb: KnowledgeBase
    relatedness: Relatedness
    slots: Slots

    def __post_init__(self) -> None:
        self.signature = self.relatedness.signature
        self.table, self.vectors = None, None
        given = self.relatedness.vectors
        if given is not None and self.signature.features & VECTOR_FEATURES and len(self.slots):
            self.table = VectorTable.of(given, self.kb, self.slots.term)
            table = self.table.vectors
            self.vectors = jnp.asarray(
                padded(table, bucket(len(table), 256, 4), table[0], np.float32)
            )

    def pad(self, block: Block) -> PaddedBlock:
        return self._pad(block, self._user_features(block))

    def _pad(self, block: Block, user_features: dict[str, np.ndarray]) -> PaddedBlock:
        columns = slot_columns(block, self.signature.features, self.table)
        return PaddedBlock.of(block, columns, user_features)

    def _user_features(self, block: Block) -> dict[str, np.ndarray]:
        features = {}
        for name in self.signature.features.intersection(self.relatedness.features):
            with ONE_AT_A_TIME:
                features[name] = user_feature(name, self.relatedness.features[name], block)
        return features

    def map_posteriors[Result](
        self, use: Callable[[Block, np.ndarray], Result], wanted: np.ndarray | None = None
    ) -> list[Result]:
        """Call `use` on each block and the posterior of its targets' entries."""
        draws = self.relatedness.thinned(PREDICTION_DRAWS)

        def run(block: Block) -> Result:
            return use(block, block.spread(self._posterior(draws, self.pad(block))))

        return map_blocks(run, self.kb, self.slots, wanted)

    def posteriors_by_draw(self, wanted: np.ndarray) -> np.ndarray:
        """The wanted slots' posteriors, end to end, under each of the model's draws."""
        draws = self.relatedness.draws

        def run(block: Block) -> np.ndarray:
            padded = self.pad(block)
            lumped = (self._posterior(_one(draws, n), padded) for n in range(draw_count(draws)))
            return np.stack([block.spread(each) for each in lumped])

        return np.hstack(map_blocks(run, self.kb, self.slots, wanted))

    def posterior_draws(self, block: Block, uncertainty: Uncertainty, seed: int) -> np.ndarray:
        """The posterior of the block's entries under each draw of the counts or the model."""
        by_counts = uncertainty == "counts"
        draws = self.relatedness.thinned(PREDICTION_DRAWS if by_counts else INTERVAL_DRAWS)
        held = draw_count(draws)
        sources = [block.source] * held
        if uncertainty != "relatedness":
            sources = block.source.dirichlet_draws(INTERVAL_DRAWS, seed)
        user_features, rows = self._user_features(block), []
        for number, source in enumerate(sources):
            redrawn = replace(block, source=source)
            chosen = draws if by_counts else _one(draws, number % held)
            rows.append(redrawn.spread(self._posterior(chosen, self._pad(redrawn, user_features))))
        return np.stack(rows)

    def explain(self, slot: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The slots of one slot's neighbours, and their relatedness, inclusion and power."""
        (block,) = join(self.kb, self.slots, np.array([slot]))
        draws = self.relatedness.thinned(PREDICTION_DRAWS)
        with ONE_AT_A_TIME:
            columns = mean_inclusion(self.signature, draws, self.vectors, self.pad(block))
        pairs = np.flatnonzero(block.is_context)
        return block.pair_neighbour[pairs] + block.source.span.start, {
            name: np.asarray(columns[name], float)[pairs]
            for name in ("relatedness", "inclusion", "power")
        }

    def _posterior(self, draws: dict[str, np.ndarray], block: PaddedBlock) -> np.ndarray:
        with ONE_AT_A_TIME:
            posterior, faults = mean_posterior(self.signature, draws, self.vectors, block)
        refuse_faults(faults, self.relatedness.name)
        return np.asarray(posterior)


def _one(draws: Mapping[str, np.ndarray], number: int) -> dict[str, np.ndarray]:
    return {name: values[[number]] for name, values in draws.items()}
