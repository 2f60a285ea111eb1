"""A third-party authorization server, and tokens signed with its keys."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from toolcrib_shared.testing import build_minimal_env, node, npm_install

READ, WRITE = "toolcrib:read", "toolcrib:write"


def generate_key(name, algorithm="RS256"):
    is_rsa = algorithm == "RS256"
    key = (
        rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
    )
    fields = jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True)
    fields.pop("key_ops", None)
    return fields | {"kid": name, "alg": algorithm}


def sign_token(key, **claims):
    """Sign an access token. A claim that is None is omitted."""
    claims = {"sub": "analyst", "scope": READ, "exp": int(time.time()) + 600} | claims
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(present, jwt.PyJWK(key), key["alg"], {"kid": key["kid"]})


@contextmanager
def run_issuer(url, *keys):
    package = npm_install("oidc-provider@9.16.1") / "oidc-provider" / "lib" / "index.js"
    command = [node(), Path(__file__).with_suffix(".mjs"), package, url]
    env = build_minimal_env({"KEYS": json.dumps({"keys": keys})})
    with subprocess.Popen(command, env=env, stdout=PIPE, stderr=STDOUT) as process:
        try:
            assert b"Listening\n" in iter(process.stdout.readline, b"")
            yield
        finally:
            process.kill()


def build_sign_in_callback(account):
    """Return a callback that logs in as `account` and consents, as a browser would."""

    async def open_url(url):
        async with httpx.AsyncClient(follow_redirects=True) as browser:
            page = await browser.get(url)
            while prompt := re.search(r'name="prompt" value="(\w+)"', page.text):
                form = {"prompt": prompt[1], "login": account, "password": "any"}
                page = await browser.post(page.url, data=form)
            assert page.is_success, page.text

    return open_url
