"""A GASNet program's segment, exposed by a variable."""

import farside
from processes import BUILD
from scene import SceneTest


class Gasnet(SceneTest):
    def launch(self, scene, name, setting):
        job = scene.launch(name, "env", f"FARSIDE_GASNET_EXPOSE={setting}",
                           BUILD / "tests/bin/gasnet_scenes_SEQ", "terminated", hosts=1)
        scene.launchers[0].says("is ready", 2)
        return job

    def test_the_variable_decides_the_access(self):
        scene = self.scene().start_services()
        self.assertEqual(self.launch(scene, "closed", "").exposures(), [])

        part = self.launch(scene, "seen", "read-only").segment("segment")[1]
        self.assertEqual(part[:3].tolist(), [0, 0, 0])
        with self.assertRaises(farside.Denied):
            part[0] = 1

        part = self.launch(scene, "open", " Read_Write").segment("segment")[1]
        part[1:3] = 7
        self.assertEqual(part[:4].tolist(), [0, 7, 7, 0])
