"""An agent that reports to purser through OpenTelemetry. Its model is scripted.

docs/opentelemetry.md has the commands and the two variables that it needs.
"""

import json

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

Message = dict[str, object]

provider = TracerProvider(resource=Resource.create({"service.name": "weather-bot"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("weather")


def message(role: str, **part: object) -> Message:
    return {"role": role, "parts": [part]}


def chat(history: list[Message], answer: Message, *, read: int, cached: int, written: int) -> None:
    """Make the span that an instrumented model client would."""
    with tracer.start_as_current_span("chat scripted-1") as span:
        span.set_attributes(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.conversation.id": "trip-1",
                "gen_ai.request.model": "scripted-1",
                "gen_ai.input.messages": json.dumps(history),
                "gen_ai.output.messages": json.dumps([answer]),
                "gen_ai.usage.input_tokens": read,
                "gen_ai.usage.cache_read.input_tokens": cached,
                "gen_ai.usage.output_tokens": written,
            }
        )
    history.append(answer)


def forecast(city: str) -> str:
    with tracer.start_as_current_span("execute_tool forecast") as span:
        span.set_attribute("gen_ai.operation.name", "execute_tool")
        span.set_attribute("gen_ai.tool.name", "forecast")
        span.set_attribute("gen_ai.tool.call.arguments", json.dumps({"city": city}))
        if city != "Oslo":
            raise LookupError(f"no forecast for {city}")
        span.set_attribute("gen_ai.tool.call.result", "snow")
        return "snow"


with tracer.start_as_current_span("invoke_agent weather-bot"):
    history = [message("user", type="text", content="Will it snow in Oslo or Atlantis?")]
    for city in ("Oslo", "Atlantis"):
        call = message("assistant", type="tool_call", name="forecast", arguments={"city": city})
        chat(history, call, read=100, cached=0, written=10)
        try:
            result = forecast(city)
        except LookupError as error:
            result = str(error)
        history.append(message("tool", type="tool_call_response", response=result))
    reply = message("assistant", type="text", content="In Oslo, yes. I found no Atlantis.")
    chat(history, reply, read=150, cached=100, written=12)

provider.shutdown()
