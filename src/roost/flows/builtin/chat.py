"""Talk with one agent, until you answer with nothing."""

from typing import NamedTuple

from roost import Agent, HumanAgent, flow


class Chat(NamedTuple):
    assistant: Agent
    human: HumanAgent


@flow
def run(agents: Chat, task: str) -> str:
    conversation = agents.assistant.new()
    said, answer = task or agents.human("What would you like?"), ""
    while said:
        answer = conversation(said, suppress=True)
        said = agents.human(answer or "There was no answer. What next?")
    return answer
