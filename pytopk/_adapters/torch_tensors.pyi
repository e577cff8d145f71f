from pytopk._adapters.base import Adapter

TORCH: Adapter

def adapter_for_type(tensor_type: type) -> Adapter: ...
