"""read_media_file returns only images that model APIs accept, in a message under 1 MB."""

import base64
import io
import random
import wave

import pytest
from PIL import Image

from toolcrib_shared.testing.document_samples import build_pdf


def encode_image(image, image_format, **options):
    image.save(output := io.BytesIO(), image_format, **options)
    return output.getvalue()


@pytest.fixture
def view_file(host, create_file):
    """Return a function that creates a file and returns its decoded image and caption."""

    def view_file(name, content, **arguments):
        result = host.result("read_media_file", path=create_file(name, content), **arguments)
        block, *captions = result.content
        assert len(result.model_dump_json()) < 1_000_000
        image = Image.open(io.BytesIO(base64.b64decode(block.data)))
        assert block.mime_type == image.get_format_mimetype()
        assert image.format in ("PNG", "JPEG", "GIF", "WEBP")
        return image, "".join(caption.text for caption in captions)

    return view_file


def test_small_image_is_unchanged_and_typed_by_content(host, create_file):
    png = encode_image(Image.new("RGB", (4, 3)), "PNG")
    (image,) = host.result("read_media_file", path=create_file("misnamed.jpg", png)).content
    assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", png)


@pytest.mark.parametrize(("mode", "image_format"), [("RGB", "JPEG"), ("RGBA", "TIFF")])
def test_large_image_is_downscaled_to_fit(view_file, mode, image_format):
    noise = Image.frombytes(mode, (2400, 600), random.Random(1).randbytes(2400 * 600 * len(mode)))
    image, caption = view_file("a.img", encode_image(noise, image_format))
    assert image.width <= 2000 and image.width / image.height == pytest.approx(4, abs=0.02)
    assert caption == f"[Downscaled from 2400x600 to {image.width}x{image.height}]"


def test_exif_rotation_is_applied(view_file):
    exif = Image.Exif()
    exif[0x0112] = 6
    image, _ = view_file("a.jpg", encode_image(Image.new("RGB", (40, 20)), "JPEG", exif=exif))
    assert image.size == (20, 40) and 0x0112 not in image.getexif()


@pytest.mark.parametrize("image_format", ["BMP", "TIFF", "ICO"])
def test_other_formats_are_converted(view_file, image_format):
    image, _ = view_file("a.img", encode_image(Image.new("RGB", (16, 16), "red"), image_format))
    assert image.convert("RGB").getpixel((0, 0)) == (255, 0, 0)


def test_16_bit_image_is_scaled_and_not_clipped(view_file):
    source = Image.new("I;16", (2, 1), 4000)
    source.putpixel((0, 0), 2000)
    assert view_file("a.tif", encode_image(source, "TIFF"))[0].tobytes() == bytes([127, 255])


def test_page_selects_a_pdf_or_tiff_page(host, view_file):
    blank, caption = view_file("a.pdf", build_pdf("", "Text"))
    assert (blank.convert("L").getextrema(), caption) == ((255, 255), "[Page 1 of 2]")
    assert view_file("a.pdf", build_pdf("", "Text"), page=2)[0].convert("L").getextrema()[0] < 99
    assert "has 2 pages" in host.refusal("read_media_file", path="a.pdf", page=3)
    first, second = Image.new("L", (2, 2), 10), Image.new("L", (2, 2), 20)
    tiff = encode_image(first, "TIFF", save_all=True, append_images=[second])
    image, caption = view_file("a.tif", tiff, page=2)
    assert (image.getpixel((0, 0)), caption) == (20, "[Page 2 of 2]")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.svg", '<svg xmlns="http://www.w3.org/2000/svg"/>', "Use read_text_file"),
        ("a.csv", "a,b\n", "Use read_text_file"),
        ("a.png", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.png", encode_image(Image.effect_noise((64, 64), 9), "PNG")[:500], "damaged"),
        ("a.bin", bytes(range(256)), "not a PNG"),
    ],
    ids=["svg", "csv", "lfs", "truncated", "binary"],
)
def test_invalid_image_is_an_error(host, create_file, name, content, message):
    assert message in host.refusal("read_media_file", path=create_file(name, content))


def test_audio_is_returned_within_the_message_limit(host, create_file):
    def build_wav(frame_count):
        with wave.open(output := io.BytesIO(), "wb") as file:
            file.setparams((1, 1, 8000, 0, "NONE", ""))
            file.writeframes(bytes(frame_count))
        return output.getvalue()

    (audio,) = host.result("read_media_file", path=create_file("a.wav", build_wav(800))).content
    assert audio.type == "audio"
    path = create_file("b.wav", build_wav(800_000))
    assert "exceeds 720.0 KB" in host.refusal("read_media_file", path=path)
