"""Uses a gateway through OpenAI's own client. Arguments: base URL, key, a message that calls a skill."""

import sys

import openai

url, key, calling = sys.argv[1:]
client = openai.OpenAI(base_url=url, api_key=key)

assert [model.id for model in client.models.list()] == ["default"]
assert client.models.retrieve("default").owned_by == "skillbus"

answer = client.chat.completions.create(
    model="default", messages=[{"role": "user", "content": calling}], temperature=0
)
assert "count:x" in (answer.choices[0].message.content or ""), answer
assert answer.usage and answer.usage.total_tokens == 280, answer

with client.chat.completions.stream(
    model="default",
    messages=[{"role": "user", "content": 'script {"answer": "one two 三"}'}],
    stream_options={"include_usage": True},
) as stream:
    streamed = stream.get_final_completion()
assert streamed.choices[0].message.content == "one two 三", streamed
assert streamed.choices[0].finish_reason == "stop", streamed
assert streamed.usage and streamed.usage.total_tokens == 140, streamed

for caller, model, message, code in [
    (client, "nobody", "hi", "model_not_found"),
    (client.with_options(api_key="wrong"), "default", "hi", "unauthorized"),
    (client, "default", "script {broken", "model_failed"),
]:
    try:
        list(
            caller.chat.completions.create(
                model=model,
                messages=[{"role": "user", "content": message}],
                stream=True,
            )
        )
    except openai.APIError as error:
        assert error.code == code, error
    else:
        raise AssertionError(f"no {code} error")
