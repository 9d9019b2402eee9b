"""A tiny package for Python and one for Node, made on the fly. Each has `double(n)`, and is called `doubling`."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile

NAME, VERSION = "doubling", "1.0.0"
WHEEL = f"{NAME}-{VERSION}-py3-none-any.whl"
TARBALL = f"{NAME}-{VERSION}.tgz"


def wheel():
    info = f"{NAME}-{VERSION}.dist-info"
    files = {
        f"{NAME}.py": b"def double(n):\n    return 2 * n\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {VERSION}\n".encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # Without a date of its own, so its hash is constant.
    return packed.getvalue()


def wheel_page():
    """The package's page in a simple index, as in PEP 503."""
    link = f"../files/{WHEEL}#sha256={hashlib.sha256(wheel()).hexdigest()}"
    return f'<!DOCTYPE html><html><body><a href="{link}">{WHEEL}</a></body></html>'


def tarball():
    files = {
        "package/package.json": json.dumps({"name": NAME, "version": VERSION, "main": "index.js"}).encode(),
        "package/index.js": b"exports.double = (n) => 2 * n;\n",
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), mtime=0)


def packument(registry):
    """What the npm registry at this URL says of the package."""
    dist = {
        "tarball": f"{registry}{NAME}/-/{TARBALL}",
        "shasum": hashlib.sha1(tarball()).hexdigest(),
        "integrity": f"sha512-{base64.b64encode(hashlib.sha512(tarball()).digest()).decode()}",
    }
    versions = {VERSION: {"name": NAME, "version": VERSION, "dist": dist}}
    published = {VERSION: "2020-01-01T00:00:00.000Z"}  # Some clients hold back a version that may be new.
    return {"name": NAME, "dist-tags": {"latest": VERSION}, "versions": versions, "time": published}
