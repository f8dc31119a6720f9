"""What the joint linker counts gold links by."""

import numpy as np
from scipy import sparse

from conceptax.linking.bags import COLUMNS, Bags, crossed, entry_rows, keys_of, matrix
from conceptax.linking.memory import Cue
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import TopicShares

_LEAST_TOPIC_SHARE = 0.02


def _shape(token: str) -> str:
    if token[0].isdigit():
        return "0"
    return (
        ("upper" if token[0].isupper() else "lower") if token[0].isalpha() else f"{ord(token[0])}"
    )


def alias_cue(table: CandidateTable) -> Cue:
    keys = crossed(keys_of(table.spellings)[table.mention], table.entity_keys)
    return Cue(np.arange(len(table)), keys)


class Cues:
    """A row's entity, and its traits, which carry over to entities that were never seen.

    Traits are the candidate's types, and the words that its title adds to the mention, such as
    "cricket" and "team". To add none is a trait too.
    """

    def __init__(self, table: CandidateTable) -> None:
        self.table = table
        self.entity = Cue(np.arange(len(table)), table.entity_keys)
        plain = np.flatnonzero(np.diff(table.title_extras.indptr) == 0)
        traits = table.title_extras + table.type_bags
        traits += matrix(plain, np.zeros_like(plain), (len(table), COLUMNS))
        self.trait = Cue(entry_rows(traits), traits.indices.astype(np.uint64))
        # All of a row's traits as one key, such as a national cricket team.
        kinds = np.bincount(self.trait.row, traits.indices, len(table)).astype(np.uint64)
        self.kind = Cue(self.entity.row, kinds)

    def _trait_with(self, mention_keys: np.ndarray, trait: Cue | None = None) -> Cue:
        row, key, *_ = trait or self.trait
        return Cue(row, crossed(key, mention_keys.astype(np.uint64)[self.table.mention[row]]))

    def of_words(self) -> dict[str, Cue]:
        table, alias = self.table, alias_cue(self.table)
        tokens = table.neighbouring_tokens
        before, after = (
            keys_of(
                each[side][0] if each[side][0].isalpha() else _shape(each[side][0])
                for each in tokens
            )
            for side in (0, 1)
        )
        layout = keys_of(" ".join(map(_shape, left + right)) for left, right in tokens)
        name = Cue(alias.row, keys_of(table.spellings)[table.mention])
        return {
            "memory.name": name,
            "memory.seen": name._replace(is_tally=True),
            "memory.alias": alias,
            "memory.entity": self.entity,
            "memory.trait": self.trait,
            "memory.word_before": self._trait_with(before),
            "memory.word_after": self._trait_with(after),
            "memory.layout": self._trait_with(layout),
            "memory.kind_layout": self._trait_with(layout, self.kind),
            "memory.kind_words": self.kind._replace(contexts=table.text_bags),
            "memory.alias_words": alias._replace(contexts=table.text_bags),
            "memory.entity_words": self.entity._replace(contexts=table.text_bags),
            "memory.trait_words": self.trait._replace(contexts=table.text_bags),
        }

    def of_topics(self, shares: TopicShares) -> dict[str, Cue]:
        theta = shares.of_documents
        contexts = sparse.csr_array(np.sqrt(theta) * (theta > _LEAST_TOPIC_SHARE), dtype=np.float32)
        return {
            "topics.entity": self.entity._replace(contexts=contexts),
            "topics.trait": self.trait._replace(contexts=contexts),
            "topics.kind": self.kind._replace(contexts=contexts),
            "topics.sentence_trait": self._trait_with(shares.of_mentions.argmax(1)),
        }

    def of_concepts(self, of_mentions: Bags) -> dict[str, Cue]:
        return {"concepts.trait": self._trait_with(of_mentions.argmax(axis=1))}
