"""Has the official `openai` and `ollama` SDKs each call a tool at the stand-in and read its answer."""

import os

import ollama
import openai

QUESTION = {"role": "user", "content": "Rain in Oslo?"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


def check_responses() -> None:
    client = openai.OpenAI(max_retries=0)
    options = {
        "model": "gpt-6-luna",
        "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    with client.responses.stream(input=[QUESTION], **options) as stream:
        words = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        first = stream.get_final_response()
    reasoning, _, call = first.output
    assert words == first.output_text == "我看看。", first
    assert reasoning.encrypted_content and (call.name, call.arguments) == ("weather", '{"city":"Oslo"}'), first

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "dry"}
    items = [item.to_dict() for item in first.output]
    second = client.responses.create(input=[QUESTION, *items, result], **options)
    assert second.output_text == "It is dry." and second.usage.output_tokens == 8, second

    try:
        client.responses.create(input=[QUESTION, result], **options)
    except openai.BadRequestError as error:
        assert "no open call" in error.message, error
    else:
        raise AssertionError("a result without its call was taken")


def check_ollama() -> None:
    client = ollama.Client(host=os.environ["OLLAMA_HOST"])
    options = {
        "model": "qwen3",
        "tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}],
        "options": {"num_ctx": 8192},
    }
    chunks = list(client.chat(messages=[QUESTION], stream=True, **options))
    [call] = [call for chunk in chunks for call in chunk.message.tool_calls or []]
    assert "".join(chunk.message.content for chunk in chunks) == "我看看。", chunks
    assert "".join(chunk.message.thinking or "" for chunk in chunks) == "Look it up.", chunks
    assert chunks[-1].done and call.function.arguments == {"city": "Oslo"}, chunks

    asked = {"role": "assistant", "tool_calls": [call]}
    result = {"role": "tool", "tool_name": "weather", "content": "dry"}
    second = client.chat(messages=[QUESTION, asked, result], **options)
    assert second.message.content == "It is dry." and second.eval_count == 8, second


if __name__ == "__main__":
    check_responses()
    check_ollama()
