"""What the Python client reads and writes, held against NumPy."""

import random
import threading
import time
from itertools import islice

import numpy as np

import farside
from numpy_statements import counting, random_key
from processes import eventually
from scene import LETTER, SharedScene, metric


class Transfers(SharedScene):
    def test_lists_types_shapes_owners_and_access(self):
        listed = {each.name: each for each in self.job.exposures()}
        self.assertEqual(
            {name: (str(each.dtype), each.shape, each.writable) for name, each in listed.items()},
            {"big": ("float64", (128, 1024), True), "counters": ("int64", None, True),
             "cube": ("int64", (45, 64, 70), True), "frozen": ("int32", (3, 4, 5, 6), False),
             "flags": ("bool", (5,), True),
             "grid": ("float64", (37, 53), True), "odd": ("uint16", (2,), False),
             "points": ("|V12", (30_000,), True), "raw": ("|V1", None, True),
             "waves": ("complex128", (3,), True), "wide": ("float32", (3, 200_001), True)})
        covered = np.zeros((37, 53), int)
        for owner in listed["grid"].owners:
            covered[owner.block] += 1
        self.assertTrue((covered == 1).all())
        self.assertEqual([owner.nbytes for owner in listed["raw"].owners], [0, 4096, 8192, 12288])
        # Its team has the job's ranks 3 and 1, in that order.
        self.assertEqual(self.job.array("odd")[:].tolist(), [3, 1])

    def test_pages_hold_every_exposure_once(self):
        request = farside._wire.gateway.ListExposuresRequest(job="exhibit", page_size=3)
        pages = [[each.name for each in page.exposures]
                 for page in self.scene.line().pages("ListExposures", request)]
        self.assertEqual([len(page) for page in pages], [3, 3, 3, 2])
        self.assertEqual(sum(pages, []), [each.name for each in self.job.exposures()])

    def test_any_index_reads_what_numpy_reads(self):
        chance = random.Random(1)
        array = self.job.array("frozen")
        model = counting(array)
        self.assertSame(np.asarray(array), model)
        for _ in range(300):
            key = random_key(chance, model.shape)
            self.assertSame(array[key], model[key], key)

    def test_any_index_writes_and_combines_as_numpy_does(self):
        chance = random.Random(2)
        numbers = np.random.default_rng(2)
        rules = {"sum": lambda x, y: x + 3 * y, "min": np.minimum, "max": np.maximum,
                 "replace": lambda _, y: y}
        for name, turns in (("grid", 150), ("cube", 40), ("wide", 30)):
            array = self.job.array(name)
            model = array.copy()
            for _ in range(turns):
                key = random_key(chance, model.shape)
                values = numbers.integers(-99, 99, model[key].shape).astype(array.dtype)
                combine = chance.choice(list(rules))
                options = {"combine": combine, "scale": 3 if combine == "sum" else None}
                verb = chance.choice(("put", "accumulate", "get_accumulate"))
                if verb == "put":
                    array[key] = model[key] = values
                    continue
                earlier = getattr(array, verb)(key, values, **options)
                if verb == "get_accumulate":
                    self.assertSame(earlier, model[key], key)
                model[key] = rules[combine](model[key], values)
            self.assertSame(array[...], model, name)

    def test_complex_numbers_and_structs(self):
        waves = self.job.array("waves")
        waves.accumulate(..., [1j, 2, 3 + 1j], scale=1j)
        self.assertEqual(waves[:].tolist(), [-1, 1 + 2j, 1 + 3j])

        points = np.zeros(30_000, [("x", "f4"), ("y", "f4"), ("z", "f4")])
        points["y"] = np.arange(30_000)
        self.job.array("points")[::-1] = points
        self.assertSame(self.job.array("points")[::-7].view(points.dtype), points[::7])

        self.job.array("points")[:9] = points[:9].astype(points.dtype.newbyteorder())
        self.assertSame(self.job.array("points")[:9].view(points.dtype), points[:9])

    def test_bytes_of_a_segment(self):
        raw = self.job.segment("raw")
        self.assertEqual([len(part) for part in raw], [0, 4096, 8192, 12288])
        raw[2][8188:] = [1, 0, 0, 0]
        words = self.job.segment("raw", np.int32)[2]
        self.assertEqual(words.atomic(-1, "add", 255), 1)
        words.accumulate(slice(-2, None), [5, 5])
        self.assertEqual(raw[2][-8:].tolist(), [5, 0, 0, 0, 5, 1, 0, 0])
        self.assertFalse(raw[3][:].any())

    def test_a_segment_takes_any_values_that_fit_its_type(self):
        for dtype, values in ((np.uint64, [1, 2**63 + 1]), (np.float64, [1, 10**20]),
                              (np.float16, [0.5, -2]), (np.bool_, [True, False])):
            part = self.job.segment("raw", dtype)[1]
            part[:2] = values
            self.assertEqual(part[:2].tolist(), values)

    def test_each_atomic_gives_the_earlier_value(self):
        counters = self.job.segment("counters")[3]
        steps = [("swap", 12, 0, 0), ("add", -14, 0, 12), ("and", 0xff, 0, -2), ("or", 1, 0, 0xfe),
                 ("xor", 0xf0, 0, 0xff), ("compare_swap", 7, 14, 15), ("compare_swap", 7, 15, 15),
                 ("load", 0, 0, 7)]
        for operation, operand, expected, earlier in steps:
            self.assertEqual(counters.atomic(5, operation, operand, expected), earlier, operation)

    def test_guests_and_ranks_are_atomic_against_each_other(self):
        grid, counters = self.job.array("grid"), self.job.segment("counters")[0]
        grid[0, 0] = 0.0

        def contend():
            eventually(lambda: counters[0])
            for _ in range(500):
                grid.accumulate((0, 0), 1.0)
                counters.atomic(0, "add", 1)
            counters.atomic(1, "swap", 1)

        guest = threading.Thread(target=contend)
        guest.start()
        self.scene.command("contend")
        guest.join()
        total = 500 + int(self.scene.launchers[0].says(r"^turns (\d+)"))
        self.assertEqual((grid[0, 0], counters[0]), (total, total))

    def test_a_batch_runs_in_order_or_not_at_all(self):
        big, counters = self.job.array("big"), self.job.segment("counters")[1]
        results = (self.job.batch().put(big, (127, slice(2)), [5, 6]).accumulate(big, (127, 0), 1)
                   .get_accumulate(big, (127, 1), 9, "max").atomic(counters, 0, "add", 2)
                   .get(big, (127, slice(2))).get(counters, 0).run())
        self.assertEqual([np.asarray(result).tolist() for result in results],
                         [None, None, 6, 0, [6, 9], 2])
        with self.assertRaisesRegex(farside.Denied, "operation 1: 'frozen'.* read-only"):
            self.job.batch().put(big, (127, 0), 0).put(self.job.array("frozen"), 0, 0).run()
        self.assertEqual(big[127, 0], 6)

    def test_a_slow_subscriber_gets_fresh_frames_and_misses_others(self):
        big = self.job.array("big")
        frames = big.subscribe(slice(64), interval=0.005)
        first = next(frames)
        big[63, -1] = -5.0
        time.sleep(0.1)
        second, third = islice(frames, 2)
        frames.close()
        self.assertEqual((first.data[63, -1], second.data[63, -1]), (64 * 1024 - 1, -5))
        self.assertGreaterEqual(second.number, first.number + 20)
        self.assertGreater(third.time, second.time)
        self.assertGreaterEqual(metric(self.scene.gateway, "gateway_dropped_frames_total"), 19)
        eventually(lambda: metric(self.scene.gateway, "gateway_calls_in_progress") == 0)

    def test_messages_reach_a_rank_or_a_group(self):
        self.assertEqual(self.job.send(2, LETTER, [7, 2**64 - 1], b"one"), [2])
        self.assertEqual(self.job.send("odd", LETTER, data=b"some"), [1, 3])
        self.assertEqual(self.job.send("nobody", LETTER), [])
        self.scene.command("letters")
        self.scene.launchers[0].says("^letter to 1 from a guest: some$")
        self.scene.launchers[1].says("^letter to 3 from a guest: some$")
        self.scene.launchers[1].says(f"^letter to 2 from a guest: 7 {2**64 - 1} one$")

    def test_the_client_refuses_what_numpy_would_or_what_would_lose_data(self):
        frozen, cube = self.job.array("frozen"), self.job.array("cube")
        for key in (3, (0, -5), (0,) * 5, (..., ...), [0, 1], 1.0, True):
            with self.assertRaises(IndexError, msg=key):
                frozen[key]
        for values in (1.5, [1, 2], "text", 1j, np.uint64(2**63)):
            with self.assertRaises((farside.InvalidArgument, farside.OutOfRange), msg=values):
                cube[0, 0] = values

    def test_gateways_serve_side_by_side(self):
        other = self.scene.add_gateway()
        with farside.connect(other.address) as client:
            client.job("exhibit").segment("counters")[2][7] = 77
        self.assertEqual(self.job.segment("counters")[2][7], 77)
        other.says("put to 'counters' of job 'exhibit', 8 bytes at 56 of rank 2 by token .*: OK")
        self.assertEqual(metric(other, 'gateway_bytes_total{direction="written"}'), 8)
