"""TensorBoard's copies of TensorFlow's protocol buffers, which need no TensorFlow."""

from tbprof.errors import UserError

try:
    from google.protobuf import text_format
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.config_pb2 import RunMetadata
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.graph_pb2 import GraphDef
    from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
    from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c
except ImportError as error:
    raise UserError(f"reading a logdir needs TensorBoard ({error}). Install it: pip install tensorboard") from error

__all__ = ["DecodeError", "Event", "GraphDef", "MetaGraphDef", "RunMetadata", "masked_crc32c", "text_format"]
