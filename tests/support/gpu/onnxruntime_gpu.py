"""onnxruntime-gpu's behaviour on top of the CPU package, whose I/O binding takes our pointers."""

from types import SimpleNamespace

from tgir.runtimes.onnx_session import onnxruntime

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def install(patch, gpu):
    ort, machine = onnxruntime(), gpu.machine
    session_class = ort.InferenceSession
    state = SimpleNamespace(provider_starts=True, error=None)

    class Binding:
        def __init__(self, session):
            self.real, self.views = session.io_binding(), {"input": [], "output": []}
            self.device = int(session.settings["device_id"])

        def bind(self, side, name, device_type, device_id, element_type, shape, buffer_ptr):
            assert (device_type, device_id) == ("cuda", self.device)
            self.views[side].append(machine.view(buffer_ptr, shape, element_type))
            getattr(self.real, f"bind_{side}")(name, "cpu", 0, element_type, shape, buffer_ptr)

        def bind_input(self, *arguments):
            self.bind("input", *arguments)

        def bind_output(self, *arguments):
            self.bind("output", *arguments)

    class CudaSession:
        def __init__(self, real, settings):
            real.settings = settings
            self._real = real
            # Handle 0 counts as not given, and the provider's own stream waits for no other.
            self._stream = int(settings.get("user_compute_stream", 0)) or machine.new_stream()

        def get_providers(self):
            return [CUDA, CPU]

        def io_binding(self):
            return Binding(self._real)

        def run_with_iobinding(self, iobinding, run_options):
            if state.error:
                raise RuntimeError(f"Error in execution: {state.error}")
            machine.queue(self._stream, iobinding.views["input"], iobinding.views["output"])
            self._real.run_with_iobinding(iobinding.real, run_options)

    def session(model, options, providers, **settings):
        ((provider, given),) = providers
        assert all(isinstance(value, str) for value in given.values())
        real = session_class(model, options, providers=[CPU], **settings)
        return CudaSession(real, given) if provider == CUDA and state.provider_starts else real

    patch.setattr(ort, "InferenceSession", session)
    patch.setattr(ort, "get_available_providers", lambda: [CUDA, CPU])
    patch.setattr(ort, "preload_dlls", lambda: print("Failed to load libcudnn.so.9"))
    return state
