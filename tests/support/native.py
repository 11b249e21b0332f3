"""midturn's own agent, as a rig like the others. Its two models are on different APIs."""

from midturn.testing import Call


class NativeRig:
    name = "native"
    models = {"anthro/alpha": "alpha", "responses/beta": "beta"}  # noqa: RUF012
    efforts = ("low", "medium", "high")

    def settings(self, server, home):
        return ""

    def write(self, path, text):
        return Call("write", {"path": str(path), "content": text})

    def run(self, command):
        return Call("bash", {"command": command})

    def effort(self, request):
        return request.effort


RIG = NativeRig()
