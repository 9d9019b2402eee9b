"""Each module here has `routes(app) -> list[web.RouteDef]`, and is imported when the first request arrives.

A route needs the bearer token unless its handler is marked `@public`.
"""
