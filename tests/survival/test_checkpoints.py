"""Checkpoints in memory and in files."""

import os
import re
import tempfile
import unittest
from pathlib import Path

from cluster import SURVIVOR, ClusterTest, Job
from layouts import run_job

DATA_LOST, INVALID_ARGUMENT, MISMATCH = 18, 1, 8


class InMemory(ClusterTest):
    def test_any_distribution_is_restored_to_any_other(self):
        for hosts, ranks, place in ((1, 1, ()), (1, 3, ()), (3, 2, ()), (2, 2, ("FOLDER/saved",))):
            with self.subTest(hosts=hosts, ranks=ranks), Job(
                    self.cluster, SURVIVOR, "redistribution", *place, hosts=hosts,
                    ranks=ranks) as job:
                self.assertPass(job, range(hosts))

    def test_it_outlives_as_many_hosts_as_it_has_copies_and_says_so_if_not(self):
        for copies, victims, result in ((1, (0,), "restored"), (1, (1, 3), "restored"),
                                        (2, (0, 3), "restored"),
                                        (1, (1, 2), r"all copies of \d+ elements")):
            with self.subTest(copies=copies, victims=victims), Job(
                    self.cluster, SURVIVOR, "losing_copies", copies, *victims, hosts=4) as job:
                living = [host for host in range(4) if host not in victims]
                self.assertPass(job, living)
                job.all_say(result, hosts=living)


class Fencing(ClusterTest):
    def test_a_lost_host_cannot_rename_its_file_after_a_restore(self):
        self.assertPass(self.job(SURVIVOR, "late_rename", "FOLDER/saved", 1, ranks=1), (0, 2))


class InFiles(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "a checkpoint"

    def save(self, ranks=3, label=5, path=None):
        return run_job(ranks, SURVIVOR, "save_to_file", path or self.file, label)

    def restore(self, ranks=2, path=None):
        """What all ranks say."""
        result = run_job(ranks, SURVIVOR, "restore_from_file", path or self.file)
        self.assertEqual(result.returncode, 0, result.stderr)
        said = re.findall(r"^rank \d: ((?:label|code) .*)", result.stdout, re.M)
        self.assertEqual(len(said), ranks)
        self.assertEqual(len({line.split(",")[0] for line in said}), 1, said)
        return said[0]

    def test_it_loads_on_any_number_of_ranks(self):
        self.assertEqual(self.save().returncode, 0)
        for ranks in (1, 2, 5):
            self.assertEqual(self.restore(ranks), "label 5")
        self.assertEqual(os.listdir(self.folder), [self.file.name])

    def test_version_1_still_loads(self):
        """It has been written by `survivor save_to_file PATH 5` on 1 rank, and never changes."""
        self.assertEqual(self.restore(3, Path(__file__).with_name("version-1.checkpoint")),
                         "label 5")

    def test_damage_is_named_and_changes_nothing(self):
        self.save()
        whole = self.file.read_bytes()

        def flipped(at):
            return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]

        for damaged, code, text in ((whole[:-1], DATA_LOST, "cut short"),
                                    (whole[:20], DATA_LOST, "cut short"),
                                    (b"", DATA_LOST, "it is empty"),
                                    (flipped(len(whole) - 1), DATA_LOST, "elements do not match"),
                                    (flipped(65536), DATA_LOST, "elements do not match"),
                                    (flipped(100), DATA_LOST, "tables do not match"),
                                    (flipped(47), DATA_LOST, "tables do not fit"),
                                    (flipped(9), MISMATCH, "version 257 of the format"),
                                    (b"text\n", INVALID_ARGUMENT, "is no Farside checkpoint")):
            with self.subTest(text):
                self.file.write_bytes(damaged)
                self.assertRegex(self.restore(), f"^code {code}, .*a checkpoint.*{text}")

    def test_a_failed_save_leaves_the_last_one(self):
        self.save()
        result = run_job(3, "unshare", "--mount", "sh", "-c", f"""
            [ $FARSIDE_RANK = 1 ] && mount -t tmpfs none {self.folder}
            exec {SURVIVOR} save_to_file '{self.file}' 6""")
        self.assertIn("do not all see the same file", result.stderr)
        self.assertEqual(self.restore(), "label 5")
        self.assertEqual(os.listdir(self.folder), [self.file.name])

    def test_another_file_is_not_replaced(self):
        self.file.write_text("my thesis")
        self.assertIn("which is no Farside checkpoint", self.save().stderr)
        self.assertEqual(self.file.read_text(), "my thesis")

    def test_a_folder_that_is_missing_is_an_error(self):
        self.assertIn("No such file", self.save(path=self.folder / "absent/file").stderr)
        self.assertRegex(self.restore(path=self.folder / "absent/file"), "absent.*No such file")

    def test_a_link_and_the_permissions_stay(self):
        self.save()
        self.file.chmod(0o600)
        (self.folder / "link").symlink_to(self.file)
        self.save(label=6, path=self.folder / "link")
        self.assertEqual(self.restore(), "label 6")
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)
