"""The only tools that the tiny Needle knows. Changing a word of them means training it again."""

from typing import Annotated, Any, Literal

from pydantic import Field


def set_light(room: Literal["kitchen", "bedroom", "office", "hall"], on: bool) -> str:
    """Turn a room's light on or off."""
    return f"The {room} light is {'on' if on else 'off'}."


def set_timer(minutes: Annotated[int, Field(ge=1, le=120)]) -> dict[str, Any]:
    """Start a timer."""
    return {"status": "running"}


def get_weather(city: str) -> dict[str, Any]:
    """Get a city's weather."""
    return {"sky": ("sunny", "cloudy", "rainy")[len(city) % 3]}


def find_contact(name: str) -> dict[str, Any]:
    """Find a person's phone extension, to call them."""
    return {"extension": 100 + sum(name.encode()) * 37 % 900}


def dial(extension: int) -> dict[str, Any]:
    """Call a phone extension."""
    return {"status": "ringing"}


TOOLS = (set_light, set_timer, get_weather, find_contact, dial)
