import asyncio
import json

from pydantic import BaseModel
from pydantic_ai import Agent


class Place(BaseModel):
    city: str
    unit: str


def weather(city: str, unit: str = "F") -> str:
    """Gives the weather in a city."""
    return f"Rain in {city}, in {unit}"


AGENTS = {
    "Hi": Agent("openai:m", instructions="Be brief."),
    "Weather?": Agent("openai:m", tools=[weather]),
    "Where?": Agent("openai:m", output_type=Place),
}


async def main():
    outputs = {"whole": [], "streamed": []}
    for question, agent in AGENTS.items():
        outputs["whole"].append((await agent.run(question)).output)
        async with agent.run_stream(question) as result:
            outputs["streamed"].append(await result.get_output())
    print(json.dumps(outputs, default=dict))


asyncio.run(main())
