"""The paper's equations on dictionaries, in float64, sharing no code with the package."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np


def random_facts(seed, concepts=7, terms=12):
    """Counts in which some concepts are instances too, and some pairs repeat."""
    generator = np.random.default_rng(seed)
    names = [f"c{number}" for number in range(concepts)]
    instances = [f"t{number}" for number in range(terms)] + names[:2]
    return [
        (str(concept), instance, int(generator.integers(1, 60)))
        for instance in instances
        for concept in generator.choice(names, generator.integers(1, 5))
    ]


class Oracle:
    def __init__(self, facts):
        self.counts, sizes = defaultdict(Counter), Counter()
        for concept, instance, count in facts:
            self.counts[instance][concept] += count
            sizes[concept] += count
        for concept, size in sizes.items():
            self.counts[concept][concept] += size
        total = sum(sizes.values())
        self.prior = {concept: size / total for concept, size in sizes.items()}
        self.rows = {term: normalised(row) for term, row in self.counts.items()}

    def cosine(self, first, second):
        a, b = self.rows[first], self.rows[second]
        dot = sum(p * b.get(concept, 0) for concept, p in a.items())
        return min(dot / math.hypot(*a.values()) / math.hypot(*b.values()), 1)

    def pmi(self, first, second):
        a, b = self.rows[first], self.rows[second]
        ratio = sum(p * b.get(concept, 0) / self.prior[concept] for concept, p in a.items())
        return math.log(ratio) if ratio else -20

    def lift(self, term, concept):
        return self.rows[term].get(concept, 0) / self.prior[concept]

    def subsets(self, target, relatedness):
        """Eq. (4) term by term: (subset, concept, weight) for all 2^L subsets."""
        for bits in itertools.product([False, True], repeat=len(relatedness)):
            subset = list(itertools.compress(relatedness, bits))
            chance = math.prod(r if term in subset else 1 - r for term, r in relatedness.items())
            for concept in self.rows[target]:
                product = math.prod(self.rows[term].get(concept, 0) for term in [target, *subset])
                yield subset, concept, chance * product / self.prior[concept] ** len(subset)

    def brute_force(self, target, relatedness):
        weights = Counter()
        for _, concept, weight in self.subsets(target, relatedness):
            weights[concept] += weight
        return normalised(weights)

    def inclusion(self, target, relatedness):
        rows = list(self.subsets(target, relatedness))
        total = sum(weight for _, _, weight in rows)
        return {
            term: sum(weight for subset, _, weight in rows if term in subset) / total
            for term in relatedness
        }

    def factorised(self, target, relatedness, power=1.0):
        """Eq. (6), for contexts too large to enumerate."""
        logs = {
            concept: math.log(p)
            + power
            * sum(
                math.log(max(1 - r, 1e-15) + r * self.lift(term, concept))
                for term, r in relatedness.items()
            )
            for concept, p in self.rows[target].items()
        }
        peak = max(logs.values())
        return normalised({concept: math.exp(value - peak) for concept, value in logs.items()})


def normalised(weights):
    total = sum(weights.values())
    return {key: weight / total for key, weight in weights.items()}
