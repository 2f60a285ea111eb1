import hashlib
import json

import pytest
from scripts.server_json import main


def test_entry_marks_the_credential_as_required_and_lists_the_bundle(tmp_path, capsys):
    (bundle := tmp_path / "toolcrib-github.mcpb").write_bytes(b"zip")
    main(["github", "owner/toolcrib", "ghcr.io/owner/toolcrib-github:1", "--bundle", str(bundle)])
    entry = json.loads(capsys.readouterr().out)
    image, mcpb = entry["packages"]
    required = [item["name"] for item in image["environmentVariables"] if item["isRequired"]]
    assert required == ["GITHUB_PERSONAL_ACCESS_TOKEN"]
    assert mcpb["identifier"].endswith(f"/releases/download/v{entry['version']}/{bundle.name}")
    assert mcpb["fileSha256"] == hashlib.sha256(b"zip").hexdigest()


@pytest.mark.parametrize("registry", ["images.example", "ghcr.io.example", "azurecr.io"])
def test_unsupported_image_registry_is_rejected(registry, capsys):
    with pytest.raises(SystemExit):
        main(["git", "owner/toolcrib", f"{registry}/owner/toolcrib-git:1"])
    assert f"rejects images on {registry}" in capsys.readouterr().err
