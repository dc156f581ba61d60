"""Servers on loopback that act like the Hugging Face hub, its file storage and an HTTP proxy."""

import contextlib
import hashlib
import json
import select
import socket
import ssl
import subprocess
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

Request = namedtuple("Request", "method path headers")


def make_certificate(folder, name="mock"):
    """A self-signed certificate for 127.0.0.1, as cert.pem and key.pem in the folder."""
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append(Request(self.command, self.path, self.headers))
        self.close_connection = True
        with contextlib.suppress(ConnectionError, ssl.SSLError):  # the client may hang up on purpose
            self.server.answer(self)

    do_HEAD = do_CONNECT = do_GET

    def start_reply(self, status, length, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": length, "Connection": "close", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status, body=b"", headers=None):
        self.start_reply(status, len(body), headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def reply_with_file(self, data, headers=None, limit=None):
        """Honours Range. With a limit, the connection breaks after that many bytes."""
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        ranged = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        self.start_reply(206 if start else 200, len(data) - start, ranged | (headers or {}))
        if self.command != "HEAD":
            self.wfile.write(data[start:][:limit])

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Serves until closed, and keeps every request."""

    def __init__(self, answer=None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if answer:
            self.answer = answer
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("key.pem"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


def describe(path, data):
    """An entry of the tree API. Weights are stored with Git LFS, and other files in Git."""
    git_id = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    entry = {"type": "file", "path": path, "size": len(data), "oid": git_id}
    if path.endswith((".safetensors", ".bin", ".gguf")):
        entry["lfs"] = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 134}
    return entry


class Hub(Server):
    """One repository, acme/tiny. `overrides` maps the end of a path to a function that answers for it."""

    PAGE_SIZE = 4

    def __init__(self, files, certificate=None):
        self.files = dict(files)
        self.commit = "c0" * 20
        self.revisions = {"main"}
        self.overrides = {}
        super().__init__(certificate=certificate)

    def downloads(self):
        paths = [r.path for r in self.requests if r.method == "GET" and "/resolve/" in r.path]
        return sorted(unquote(path).split("/", 5)[5] for path in paths)

    def answer(self, handler):
        path = unquote(urlsplit(handler.path).path)
        overrides = [function for end, function in self.overrides.items() if path.endswith(end)]
        (overrides[0] if overrides else self.answer_normally)(handler)

    def answer_normally(self, handler):
        address = urlsplit(handler.path)
        match [unquote(part) for part in address.path.split("/")[1:]]:
            case ["api", "models", "acme", "tiny", "revision", revision]:
                if revision in self.revisions or revision == self.commit:
                    handler.reply(200, json.dumps({"sha": self.commit}).encode())
                else:
                    handler.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
            case ["api", "models", "acme", "tiny", "tree", _]:
                start = int(address.query.partition("cursor=")[2] or 0)
                end = start + self.PAGE_SIZE
                entries = [describe(*item) for item in self.files.items()]
                link = f'<{self.url}{quote(address.path)}?recursive=true&cursor={end}>; rel="next"'
                headers = {"Link": link} if end < len(entries) else {}
                handler.reply(200, json.dumps(entries[start:end]).encode(), headers)
            case ["acme", "tiny", "resolve", _, *parts] if (path := "/".join(parts)) in self.files:
                entry = describe(path, self.files[path])
                headers = {"X-Repo-Commit": self.commit, "ETag": f'"{entry.get("lfs", entry)["oid"]}"'}
                handler.reply_with_file(self.files[path], headers)
            case _ if "Authorization" in handler.headers:
                handler.reply(404, headers={"X-Error-Code": "RepoNotFound"})
            case _:
                handler.reply(401, headers={"X-Error-Message": "Invalid username or password."})


class Proxy(Server):
    """Tunnels or forwards everything to one server."""

    def __init__(self, upstream):
        self.upstream = upstream
        super().__init__()

    def answer(self, handler):
        if handler.command != "CONNECT":
            return self.upstream.answer(handler)
        with socket.create_connection(self.upstream.server_address) as far:
            handler.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {handler.connection: far, far: handler.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
