"""What a job's array is compared with NumPy by, through a gateway and inside the job."""

import copy
import math
from typing import Any

import numpy as np

AS_NUMPY = """
a += np.ones(a.shape)
a *= np.float64(2)
a -= 1; a /= 4; a **= 2; a //= 3; a %= 7
a /= 7; r = a ** 2; a **= 0.5
a += a
b = a; b += 1; r = b is a
a[1] += 1
a[1, 2] *= 3
a[2:4] -= a[4:6]
a[::2, ...] /= 2
np.negative(a, out=a)
np.divmod(a, 7, out=(None, a))
np.add.accumulate(a, out=a)
r = np.ones(a.shape); r += a
r = a == 3
r = np.sum(a != 3)
r = (3 < a) & (a <= np.float64(9))
r = np.ones(53) == a
r = -a + 2 * abs(a) @ np.ones((53, 1))
r = np.sum(a, where=a > 5)
r = np.mean(a, axis=0)
r = [3 in a, -3 in a]
r = [row.sum() for row in a]
r = list(reversed(a))
r = np.frombuffer(bytes(a))
r = a.copy(); r[0] = -1
r = np.array(a); r += 1
r = copy.copy(a); r[0] = -1
r = copy.deepcopy(a); r[0] = -1
r = a[1].copy(); r[0] = -1
""".strip().splitlines()

RAISES = """
a[1][2] = -1
a[1][:] = -1
a[1][2] += 1
a[1][2:] += 1
a[:][1][2] = -1
a[1].fill(-1)
a[::-1].sort(axis=0)
row = a[1]; row += 1
rows = [a[1]]; rows[0] += 1
for row in a: row[0] = -1
for row in a: row += 1
np.asarray(a)[0] = -1
np.ravel(a)[0] = -1
np.transpose(a)[0] = -1
np.negative(a[1], out=a[1])
np.copyto(a, -1)
np.copyto(a[1], -1)
np.put(a, 0, -1)
np.fill_diagonal(a, -1)
np.add.at(a, 0, 1)
np.add(a, 1, out=a, where=a > 5)
a[a > 5] = -1
a += 1j
a += np.ones((2, 37, 53))
a.flat = -1
a.shape = (53, 37)
bool(a)
if a == 3: pass
""".strip().splitlines()


def result_of(statement: str, array: Any) -> Any:
    names = {"a": array, "np": np, "copy": copy}
    exec(statement, names)
    assert names["a"] is array, "the name has been bound to something else"
    return names.get("r")


def counting(array):
    """What an array of the exhibit holds at first."""
    return np.arange(math.prod(array.shape)).astype(array.dtype).reshape(array.shape)


def random_key(chance, shape):
    def index(extent):
        if chance.random() < 0.25:
            return chance.randrange(-extent, extent)
        start, stop = (chance.choice((None, None, chance.randint(-extent - 2, extent + 2)))
                       for _ in range(2))
        return slice(start, stop, chance.choice((None, None, 1, 2, 3, 17, -1, -2, -5)))

    key = [index(extent) for extent in shape]
    first = chance.randint(0, len(key))
    key[first:first + chance.randint(0, 2)] = chance.choice(([...], [..., None]))
    if chance.random() < 0.5:
        key = key[:first] if chance.random() < 0.3 else [index(extent) for extent in shape]
    return tuple(key)
