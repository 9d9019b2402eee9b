"""Lists questions, and answers them as the local owner."""

from typing import Annotated

from aiohttp import web
from pydantic import StringConstraints

from ....core.contracts.people import LOCAL_OWNER
from ....core.contracts.questions import PosedQuestion
from ...daemon.app import App
from ...http.wire import Body, Refusal, read_body
from .as_json import question_json

MAX_ANSWER = 200_000


class AnswerBody(Body):
    """An answer to a question: one of its options, an option's number, or any other text."""

    answer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ANSWER)]


def routes(app: App) -> list[web.RouteDef]:
    async def find(request: web.Request) -> PosedQuestion:
        if not (question := await app.questions.get(request.match_info["id"])):
            raise Refusal(404, "There is no such question.")
        return question

    async def waiting(request: web.Request) -> web.Response:
        return web.json_response({"questions": [question_json(one) for one in await app.questions.waiting()]})

    async def show(request: web.Request) -> web.Response:
        return web.json_response(question_json(await find(request)))

    async def answer(request: web.Request) -> web.Response:
        body, question = await read_body(request, AnswerBody), await find(request)
        if not app.questions.is_for(question, LOCAL_OWNER, None):
            raise Refusal(403, "This question is for someone else, who can answer it in their chat.")
        attempt = await app.questions.answer(question.id, body.answer)
        if not attempt.counts:
            raise Refusal(409, attempt.remark)
        return web.json_response(question_json(await find(request)))

    return [web.get("/questions", waiting), web.get("/questions/{id}", show), web.post("/questions/{id}", answer)]
