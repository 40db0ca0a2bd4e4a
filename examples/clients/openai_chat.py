"""Stream an answer with OpenAI's client (pip install openai). The model is an agent."""

import os

from openai import OpenAI

client = OpenAI(
    base_url=os.environ.get("SKILLBUS_URL", "http://127.0.0.1:8080") + "/v1",
    api_key=os.environ.get("SKILLBUS_KEY", "none"),
)
for chunk in client.chat.completions.create(
    model="default",
    messages=[{"role": "user", "content": "What is 500 * 4?"}],
    user="ann",
    stream=True,
):
    print(chunk.choices[0].delta.content, end="", flush=True)
print()
