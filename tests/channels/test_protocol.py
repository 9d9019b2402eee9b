"""A channel's optional parts are known by their methods' names."""

from sayso import Uploader


def test_a_channels_own_helper_named_upload_makes_it_no_uploader():
    class Older:
        async def upload(self, data): ...

    class Newer(Older):
        async def send_upload(self, address, upload, key): ...

    assert [isinstance(kind(), Uploader) for kind in (Older, Newer)] == [False, True]
