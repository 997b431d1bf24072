"""A kubelet plugin for Dynamic Resource Allocation that prepares every claim with no device.

    kubelet_plugin.py DRIVER KUBELET_FOLDER

With it, a test's pods can run on devices that exist only in ResourceSlices.
It ends when its input does.
"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

SOCKET = "plugins_registry/{driver}.sock"


def field(number: int, value: bytes) -> bytes:
    """A protobuf field with a length. Every message here is shorter than 16 KiB."""
    size = len(value)
    length = [size] if size < 128 else [size & 127 | 128, size >> 7]
    return bytes([number << 3 | 2, *length]) + value


def values(message: bytes, number: int) -> Iterator[bytes]:
    """The values of one field, of a message whose fields all have a length."""
    while message:
        size, start = (
            (message[1], 2) if message[1] < 128 else (message[1] & 127 | message[2] << 7, 3)
        )
        if message[0] >> 3 == number:
            yield message[start : start + size]
        message = message[start + size :]


def succeed(request: bytes) -> bytes:
    """Maps the UID of each claim to an empty result, which means success."""
    uids = (uid for claim in values(request, 1) for uid in values(claim, 2))
    return b"".join(field(1, field(1, uid) + field(2, b"")) for uid in uids)


def service(name: str, methods: dict[str, Callable[[bytes], bytes]]) -> grpc.GenericRpcHandler:
    def handler(answer: Callable[[bytes], bytes]) -> "grpc.RpcMethodHandler[bytes, bytes]":
        return grpc.unary_unary_rpc_method_handler(lambda request, _: answer(request))

    return grpc.method_handlers_generic_handler(
        name, {method: handler(own) for method, own in methods.items()}
    )


def main(driver: str, folder: str) -> None:
    socket = SOCKET.format(driver=driver)
    about = ["DRAPlugin", driver, f"/var/lib/kubelet/{socket}", "v1.DRAPlugin"]
    info = b"".join(field(number, text.encode()) for number, text in enumerate(about, 1))
    services = [
        service(
            "pluginregistration.Registration",
            {"GetInfo": lambda _: info, "NotifyRegistrationStatus": lambda _: b""},
        ),
        service(
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin",
            {"NodePrepareResources": succeed, "NodeUnprepareResources": succeed},
        ),
    ]
    server = grpc.server(ThreadPoolExecutor(4), services)
    server.add_insecure_port(f"unix:{folder}/{socket}")
    server.start()
    sys.stdin.read()
    server.stop(None).wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
