"""A provider holds each reference to its own header, and the output to the request."""

import io
import struct
from types import SimpleNamespace

import pytest
from PIL import Image
from vorqd import backend, media

import forgery
import vorq_fast as vf
from common import BUILDER, CHAIN, CHAIN_BODY, PROVIDER, PROVIDER_KEY, RATES, refused
from references import asset, box, jpeg_frame, movie, mp4, png, segment, stating, track
from vorq_fast import reference


@pytest.fixture(params=[vf, reference], ids=["core", "reference"])
def opened(request):
    side = request.param
    network, key = side.Network.from_wire(CHAIN_BODY), side.BoxKey(PROVIDER_KEY)

    def call(request, expect="image", units_in=2**31, units_out=2**31):
        sealed = forgery.container(forgery.envelope({"prompt": "A fox", **request}))
        body = forgery.order(sealed, units_in=units_in, units_out=units_out)
        return side.open_order(body, network, key, expect)

    return call


def encoded(kind, size, **options):
    file = io.BytesIO()
    Image.new(options.pop("mode", "RGB"), size).save(file, kind, **options)
    return file.getvalue()


def test_a_4k_png_stated_as_one_pixel(opened):
    with refused("reference_mismatch", "image") as caught:
        opened({"image": stating(encoded("png", (3840, 2160), mode="1"), "image/png", 1, 1)})
    assert "states" in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("png", {}),
        ("jpeg", {}),
        ("jpeg", {"progressive": True, "comment": jpeg_frame(1, 1)}),
        ("webp", {}),
        ("webp", {"lossless": True}),
        ("webp", {"mode": "RGBA"}),
    ],
)
def test_an_encoders_picture_counts_by_its_area(opened, kind, options):
    file, label = encoded(kind, (300, 70), **options), f" Image/{kind.upper()}"
    for size in ((300, 70), (70, 300), (300, 71)):
        assert opened({"image": stating(file, label, *size)}).counted_in == size[0] * size[1]
    with refused("reference_mismatch", "reference_images[1]"):
        opened({"reference_images": [asset(8, 8), stating(file, label, 299, 70)]})


def test_fill_bytes_do_not_lead_to_a_hidden_jpeg_frame(opened):
    # A reader that takes the fill byte for a marker reads FE 00 as a length, and finds the decoy.
    start = b"\xff\xd8\xff" + segment(0xFE, b"") + jpeg_frame(2000, 2000)
    file = start.ljust(4 + 0xFE00, b"\0") + jpeg_frame(1, 1)
    assert opened({"image": stating(file, "image/jpeg", 2000, 2000)})
    with refused("reference_mismatch", "image"):
        opened({"image": stating(file, "image/jpeg", 1, 1)})


SOUND = track((0, 0), (48_000, 48_000), 2000, b"soun")
CLIPS = [
    (mp4(640, 360, 4.042), 640, 360, 4),
    (mp4(640, 360, 4.101), 640, 360, 5),
    (mp4(640, 360, 0.04), 640, 360, 1),
    (movie(2000, SOUND, track((2, 2), (640, 360), 2000)), 640, 360, 2),
    (movie(1000, track((640, 360), (2, 2), 9000)), 640, 360, 9),
    (
        movie(
            0, track((64, 64), (64, 64), 0), box(b"mvex", box(b"mehd", struct.pack(">4xI", 7000)))
        )
        + box(b"moof"),
        *(64, 64, 7),
    ),
]


@pytest.mark.parametrize(("file", "width", "height", "seconds"), CLIPS, ids=range(len(CLIPS)))
def test_a_clip_counts_as_for_the_official_provider(opened, file, width, height, seconds):
    def open_clip(*size):
        return opened({"duration": 1, "video": stating(file, "video/mp4", *size)}, "video")

    assert media.decode_dimensions(file, "video/mp4") == (width, height, seconds)
    assert open_clip(width, height, seconds).counted_in == width * height * seconds
    for less in [(width - 1, height, seconds), *[(width, height, seconds - 1)] * (seconds > 1)]:
        with refused("reference_mismatch", "video"):
            open_clip(*less)


@pytest.mark.parametrize(
    ("key", "file", "media_type", "field"),
    [
        ("image", b"no picture at all", "image/png", "b64"),
        ("image", png(8, 8), "image/jpeg", "b64"),
        ("image", png(0, 8), "image/png", "b64"),
        ("image", b"GIF89a\x08\0\x08\0\0\0\0", "image/gif", "media_type"),
        ("image", mp4(8, 8, 1), "video/mp4", "media_type"),
        ("video", png(8, 8), "image/png", "media_type"),
        ("video", mp4(8, 8, 1)[:-1], "video/mp4", "b64"),
        ("video", mp4(8, 8, 1) + box(b"moof"), "video/mp4", "b64"),
        ("video", mp4(8, 8, 0), "video/mp4", "b64"),
        ("reference_audios", png(8, 8), "image/png", "media_type"),
    ],
    ids=range(10),
)
def test_what_cannot_be_measured_is_refused_as_by_the_provider(
    opened, key, file, media_type, field
):
    held, listed = stating(file, media_type, 8, 8, 1), key.endswith("s")
    request = {key: [held] if listed else held}
    with refused("reference_mismatch", f"{key}{'[0]' * listed}.{field}"):
        opened(request)
    with pytest.raises(backend.MediaInputRefused):
        backend.check_references(SimpleNamespace(units_in=None), request)


def test_references_get_no_slack(opened):
    assert opened({"image": asset(64, 64)}, units_in=4096)
    with refused("units_in_short", "units_in"):
        opened({"image": asset(64, 64)}, units_in=4095)


def test_the_output_must_cover_a_media_request(opened):
    images, pixels = {"resolution": "4k", "num_images": 4}, 4 * 3840 * 2160
    assert opened(images, units_out=pixels).counted_out == pixels
    for request, units_out in ((images, 1), (images, pixels - 1), ({"width": "wide"}, 2**31)):
        with refused("units_out_short", "units_out"):
            opened(request, units_out=units_out)
    assert opened({"max_tokens": 512}, "text", units_out=1).counted_out == 512


def test_the_asks_shape_is_the_default():
    ask = vf.Ask(3, 7, PROVIDER, RATES, shape="image")
    order = BUILDER.build({"prompt": "A fox"}, ask)
    assert vf.open_order(order.body, CHAIN, PROVIDER, ask=ask).counted_out == 1024 * 1024
    with refused("wrong_shape"):
        vf.open_order(order.body, CHAIN, PROVIDER)
