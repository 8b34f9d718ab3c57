import asyncio
import json

from agents import Agent, Runner, function_tool
from pydantic import BaseModel


class Place(BaseModel):
    city: str
    unit: str


@function_tool
def weather(city: str, unit: str = "F") -> str:
    """Gives the weather in a city."""
    return f"Rain in {city}, in {unit}"


AGENTS = {
    "Hi": Agent(name="a", model="m", instructions="Be brief."),
    "Weather?": Agent(name="b", model="m", tools=[weather]),
    "Where?": Agent(name="c", model="m", output_type=Place),
}


async def main():
    outputs = {"whole": [], "streamed": []}
    for question, agent in AGENTS.items():
        outputs["whole"].append((await Runner.run(agent, question)).final_output)
        result = Runner.run_streamed(agent, question)
        async for _ in result.stream_events():
            pass
        outputs["streamed"].append(result.final_output)
    print(json.dumps(outputs, default=dict))


asyncio.run(main())
