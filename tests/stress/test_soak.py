"""Long repetition leaves every process with the memory and descriptors that it had early on."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from processes import BUILD, FARSIDE, eventually, output
from scene import SceneTest, metric

JOBS = int(os.environ.get("SOAK_JOBS", 1000))


def holdings(pid):
    process = Path(f"/proc/{pid}")
    shared = 0
    for descriptor in (process / "fd").iterdir():
        if "memfd" in os.readlink(descriptor):
            shared += descriptor.stat().st_blocks // 2
    return {"descriptors": len(os.listdir(process / "fd")),
            "shared mappings": (process / "maps").read_text().count("memfd"),
            "shared KiB": shared,
            "own KiB": int(re.search(r"RssAnon:\s+(\d+)", (process / "status").read_text())[1])}


class Soak(SceneTest):
    def assertFlat(self, name, early, late, slack_kib):
        print(name, {what: (early[what], late[what]) for what in early})
        for what in early:
            self.assertLessEqual(late[what], early[what] + (slack_kib if "KiB" in what else 0),
                                 f"{what} of {name}")

    def test_ten_thousand_allocations_and_a_thousand_splits(self):
        scene = self.scene().start_services()
        scene.launch("churn", BUILD / "tests/bin/churn")
        looks = []
        for pause in (1, 2):
            eventually(lambda: scene.launchers[0].output().count("paused") == pause, deadline=300)
            pids = {"the control service": scene.control.pid}
            for host, launcher in enumerate(scene.launchers):
                pids[f"agent {host}"] = launcher.pid
                pids |= {f"rank {2 * host + at}": pid for at, pid in enumerate(launcher.children())}
            looks.append({name: holdings(pid) for name, pid in pids.items()})
            os.kill(pids["rank 0"], signal.SIGUSR1)
        self.assertEqual([launcher.wait() for launcher in scene.launchers], [0, 0])
        self.assertEqual(len(looks[0]), 7)
        for name in looks[0]:
            # 64 bytes lost in each allocation would exceed this.
            self.assertFlat(name, looks[0][name], looks[1][name], slack_kib=512)

    def test_many_jobs_on_one_control_service(self):
        scene = self.scene()
        control = scene.service("control", "--keep-jobs", 100, "--state-dir", scene.folder)
        idle = holdings(control.pid)["descriptors"]

        def run_job(number):
            output(FARSIDE, "run", "--control", control.address, "--job", f"job-{number}", "--bind",
                   "none", "-n", 2, BUILD / "examples/hello")

        looks = []
        for numbers in (range(300), range(300, JOBS)):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(run_job, numbers))
            eventually(lambda: len(os.listdir(f"/proc/{control.pid}/fd")) <= idle)
            looks.append(holdings(control.pid))
        self.assertFlat("the control service", *looks, slack_kib=1024)
        self.assertEqual(metric(control, r"control_jobs_ended_total.*finished.*\}"), JOBS)
