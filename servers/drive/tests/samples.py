"""Sample images and keys, and parsers of tool results."""

import io
import re

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from PIL import Image


def build_image(size=(1, 1), image_format="PNG"):
    Image.new("RGB", size).save(output := io.BytesIO(), image_format)
    return output.getvalue()


PNG = build_image()


def create_service_account_key(fake):
    """Return a new key, which replaces the one that the fake accepts."""
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    public_format = serialization.PublicFormat.SubjectPublicKeyInfo
    fake.public_key = key.public_key().public_bytes(pem, public_format)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {
        "type": "service_account",
        "client_email": "reader@example.com",
        "private_key": private.decode(),
        "token_uri": f"{fake.url}/token",
        "universe_domain": "googleapis.com",
    }


def extract_ids(result):
    return re.findall(r"/open\?id=([\w-]+)", result)


def extract_cursor(result):
    return re.search(r'cursor="([\w-]+)"\]$', result)[1]


def extract_untrusted_text(*pages):
    """Return the text inside the untrusted-data tags."""
    pattern = re.compile(r"^<(untrusted-data[\w-]*)>\n(.*?)^</\1>$", re.S | re.M)
    return "".join(match[2] for page in pages for match in pattern.finditer(page))


def extract_content(*pages):
    """Return a file's text without its header line."""
    return extract_untrusted_text(*pages).partition("\n")[2]
