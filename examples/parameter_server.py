"""A parameter server for sparse logistic regression, with no server process.

The weights are an array that is spread over all ranks. A rank takes the next batch from a shared
counter, gathers the weights that the batch uses, and adds its gradient to them. Nobody waits for
anybody, so a slow rank only does fewer batches. While it runs, `farside get JOB weights w.npy`
saves the model.

    farside run -n 4 -- python3 parameter_server.py [--features N] [--batches N]

Replace `load_batch` with your data.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import farside

BATCH_SIZE, FEATURES_IN_A_SAMPLE, LEARNING_RATE = 256, 20, 0.2


def load_batch(number: int, features: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each sample's features, and its label: whether most of those are even."""
    indexes = np.random.default_rng(number).integers(features,
                                                     size=(BATCH_SIZE, FEATURES_IN_A_SAMPLE))
    return indexes, (indexes % 2 == 0).mean(axis=1) > 0.5


def predict(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Takes a row of weights for each sample."""
    chances: NDArray[np.float32] = 1 / (1 + np.exp(-weights.sum(axis=1)))
    return chances


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--features", type=int, default=10_000)
    parser.add_argument("--batches", type=int, default=1000)
    options = parser.parse_args()

    with farside.join() as job:
        weights = job.allocate_array(options.features, np.float32)
        batches = job.allocate_counter()
        job.expose("weights", weights)

        done = 0
        for number in batches.range(options.batches):
            indexes, labels = load_batch(number, options.features)
            errors = predict(weights.gather(indexes)) - labels
            # Atomic for each weight, so ranks that share a feature lose no update.
            weights.scatter_accumulate(indexes, errors[:, None], scale=-LEARNING_RATE)
            done += 1
        job.barrier()

        indexes, labels = load_batch(options.batches + job.rank, options.features)
        right = job.reduce(np.mean((predict(weights.gather(indexes)) > 0.5) == labels))
        shares = job.gather_object(done)
        if job.rank == 0:
            print(
                f"the ranks did {shares} batches; {right / job.size:.0%} of new samples are right")


if __name__ == "__main__":
    main()
