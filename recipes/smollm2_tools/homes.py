"""Smart homes whose devices are listed in the system text, and are addressed by name, area or floor, or by id."""

import re
from collections.abc import Iterator
from datetime import date
from random import Random
from typing import Any, NamedTuple

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import listings, rewording, texts, values
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.signatures import Schema, tool

_AREAS = """Kitchen, Living Room, Bedroom, Office, Garage, Conservatory, Hallway, Bathroom, Dining Room, Guest Room,
    Nursery, Porch, Basement, Utility Room, Garden, Master Bedroom, Patio, Study, Den, Lounge, Attic, Games Room,
    Laundry, Kids Room, Entrance, Gym, Workshop, Balcony, Backyard, Snug, Pantry, Landing"""
_FLOORS = "(upstairs|downstairs|on the (ground|first|second|top) floor)"
# In a name, @ is the device's area and ¤ somebody's name.
_NAMES = {
    "light": "(@|@|Desk|Floor|Reading|Bedside|Ceiling|Corner|¤'s|Night|Wall|Island) (Lamp|Light|Light|Spots|LED Strip)",
    "switch": "(Coffee Maker|Kettle|@ Plug|Heater|Christmas Tree|Fountain|Sprinklers|Pool Pump|Towel Rail|¤'s PC|Iron)",
    "fan": "((@|Ceiling|Desk|Extractor|Tower) Fan|Air Purifier)",
    "cover": "(@ (Blinds|Curtains|Shades|Shutters)|Garage Door|Awning|Skylight|Driveway Gate)",
    "lock": "((Front|Back|Side|Patio|Shed|Cellar) Door(|| Lock)|Gate Lock)",
    "climate": "(Thermostat|@ (Thermostat|AC|Radiator)|Heat Pump|Underfloor Heating)",
    "media_player": "(@ (TV|Speaker|Radio)|TV|Soundbar|Stereo|Projector|¤'s Speaker)",
    "vacuum": "(Robot Vacuum|Vacuum|Dusty|Robo|¤ Bot)",
    "scene": "(Movie Night|Good Morning|Bedtime|Dinner Time|Relax|Party Mode|Away Mode|Focus)",
    "sensor": "(@ (Temperature|Humidity)|Outdoor Temperature|Power Usage|Washer Status|Car Battery)",
    "todo": "(Shopping List|Groceries|Chores|To-do List|Packing List|¤'s Tasks)",
}
_PLURALS = {"light": "(lights|lights|lights|lamps)", "fan": "fans", "cover": "(blinds|curtains|shades|shutters)"}
_HEADINGS = (
    "(Devices|Available devices|Exposed entities|Entities|These devices can be controlled|The home has):",
    "(Static context: |Context: |)(An overview|A list|A summary) of the (areas and |rooms and |)devices in this home:",
    "To control a device, pass its name. To control a whole area, pass the area and a domain.\nDevices:",
    "",
)
_TARGET = {"name": "Name of the device", "area": "Name of a room or area", "floor": "Name of a floor"}
_TOOLS = {
    "TurnOn": (
        "(Turns on|Switches on|Turn on)(/opens| or opens|, opens or activates) a device. "
        "(Locks a lock|For locks, this locks)",
    ),
    "TurnOff": (
        "(Turns off|Switches off|Turn off)(/closes| or closes) a device. (Unlocks a lock|For locks, this unlocks)",
    ),
    "LightSet": (
        "(Sets|Changes) (the brightness or colour of a light|a light's brightness percentage or color)",
        "brightness?: int[0,100] # Percentage, where 0 is off",
        "color?: str",
        "temperature?: int # Colour temperature in kelvin",
    ),
    "SetPosition": ("(Sets the position of a cover or valve|Moves a device to a position)", "position: int[0,100]"),
    "SetTemperature": ("Sets the (target temperature of a climate device|thermostat)", "temperature: float"),
    "FanSetSpeed": ("Sets (a fan's speed|the speed of a fan) (by percentage|in percent)", "percentage: int[0,100]"),
    "SetVolume": ("Sets the volume (of a media player|percentage of a player)", "volume_level: int[0,100]"),
    "MediaPause": ("Pauses (a media player|playback)",),
    "MediaUnpause": ("Resumes (a media player|playback)",),
    "MediaNext": ("Skips (a media player |)to the next (item|track)",),
    "MediaPrevious": ("(Goes back to|Plays again) the previous (item|track)",),
    "VacuumStart": ("(Starts a vacuum|Start cleaning with a vacuum)",),
    "VacuumReturnToBase": ("(Sends|Returns) a vacuum to its (base|dock)",),
}
_UNTARGETED = {
    "ListAddItem": ("(Add an item to a to-do list|Adds an entry to a list)", "item: str", "name: str"),
    "ListCompleteItem": ("(Tick off an item on a to-do list|Marks a list's item as done)", "item: str", "name: str"),
    "Broadcast": ("(Announce a message throughout the home|Speaks a message on every speaker)", "message: str"),
    "StartTimer": ("(Starts|Sets) a( new|) timer", "hours?: int", "minutes?: int", "seconds?: int", "name?: str"),
    "CancelAllTimers": ("(Cancels|Stops) (all timers|every timer)", "area?: str"),
    "GetLiveState": (
        "(Gives|Provides) the current (state|value or mode) of devices and sensors. Use it for questions",
    ),
}
# The tool, the domains that it suits, and the request. @ is the target, and # the tool's first own argument.
_COMMANDS = (
    ("TurnOn", "light light switch fan media_player", "((turn|switch|put) (on @|@ on)|@ on|I need @ on|power up @)"),
    ("TurnOff", "light light switch fan media_player", "((turn|switch|shut) (off @|@ off)|@ off|kill @|I want @ off)"),
    ("TurnOn", "cover", "(open|open up|raise) @"),
    ("TurnOff", "cover", "(close|shut|lower) @"),
    ("TurnOn", "lock", "(lock|lock up|secure) @"),
    ("TurnOff", "lock", "unlock @"),
    ("TurnOn", "scene switch", "(activate|start|turn on|run) @"),
    ("LightSet", "light", "((set|dim|turn|brighten|put|bring) @ (to|down to|up to|at) #(%| percent)|@ (to|at) #%)"),
    ("LightSet", "light", "set (the brightness of @|@ brightness) to #(%| percent|)"),
    ("LightSet", "light", "((make|turn) @|(set|change) @ to|change the colo(u|)r of @ to) ~"),
    ("LightSet", "light", "(make|set) @ ~ (at|and) #(%| percent)"),
    ("SetPosition", "cover", "(set|open|close|move|lower) @ to #(%| percent)"),
    ("SetTemperature", "climate", "((set|turn|put|change) @ (to|up to|down to)|@ to) #( degrees|°|)"),
    ("FanSetSpeed", "fan", "(set|run|put) @ (to|at|speed to) #(%| percent)"),
    (
        "SetVolume",
        "media_player",
        "((set|turn|change) (@ volume|the volume (on|of) @) to|volume on @ to|@ volume) #(%|)",
    ),
    ("MediaPause", "media_player", "pause (|the music on |what's playing on )@"),
    ("MediaUnpause", "media_player", "(resume|unpause|continue playing on|carry on playing on) @"),
    ("MediaNext", "media_player", "(skip (this|the) (song|track)|next (song|track)|skip) on @"),
    ("MediaPrevious", "media_player", "(previous (song|track)|go back a track|play the last song again) on @"),
    ("VacuumStart", "vacuum", "(start|run|have a clean with) @"),
    ("VacuumReturnToBase", "vacuum", "(send @ (home|back to (its|the) (dock|base))|dock @)"),
    (
        "GetLiveState",
        "light switch fan media_player",
        "(is @ (on|off|still on)|did I leave @ on|check whether @ is on)",
    ),
    ("GetLiveState", "lock cover", "(is @ (open|locked|closed)|what's the (state|status) of @)"),
    ("GetLiveState", "sensor climate", "(what's|what is|tell me|check) @(| reading| right now| at)"),
    ("ListAddItem", "todo", "(add # to @|put # on @|we need #, add it to @)"),
    ("ListCompleteItem", "todo", "((tick|check|cross) # off @|mark # as done on @)"),
    ("Broadcast", "", "(announce|broadcast|tell everyone|tell the whole house)( that|:|) #"),
    ("StartTimer", "", "((set|start) a (timer for ^s|^ timer)|timer for ^s)"),
    ("CancelAllTimers", "", "(cancel|stop|clear) (all|all my|all the) timers"),
    (
        "",
        "light switch fan cover lock",
        "(I (bought|love|just fixed|installed) @|who makes @|how much did @ cost|rename @)",
    ),
    ("", "", "(order a pizza|tell me a joke|call {first}|who won the game|book a taxi to {city}|how far is the moon)"),
)
_COLOURS = "(red|blue|green|purple|orange|pink|yellow|warm white|white|teal)"
_GOODS = "(milk|eggs|bread|oat milk|batteries|coffee beans|bin bags|olive oil|call the plumber|dog food|@|@ @)"


class _Device(NamedTuple):
    name: str
    domain: str
    area: str

    @property
    def id(self) -> str:
        return f"{self.domain}.{'_'.join(rewording.words_of(self.name))}"


def drafts(rng: Random, corpus: Corpus, today: date) -> Iterator[Draft]:
    home = _Home(rng, corpus.side(re.split(r",\s+", _AREAS)))
    while True:
        commands = rng.choices(home.commands, k=rng.randint(2, 4))
        devices = home.devices(commands)
        system = home.listed(devices)
        turns = [home.request(command, devices, bool(system)) for command in commands]
        if rng.random() < 0.3 and turns[0].calls and turns[1].calls and turns[0].calls != turns[1].calls:
            turns[:2] = [rewording.join(rng, *turns[:2])]
        yield from (Draft(list(home.tools.values()), [turn], today, "homes", system) for turn in turns)


class _Home:
    def __init__(self, rng: Random, areas: list[str]) -> None:
        self.rng, self.areas, self.by_id = rng, areas, rng.random() < 0.2
        self.described, self.listed_domains = rng.random() < 0.3, rng.random() < 0.8
        self.classes = rng.random() < 0.6
        prefix = rng.choice(("", "Home", "Assist", "Intent", "House", "Hub"))
        self.tools = {name: self._tool(prefix, name) for name in (*_TOOLS, *_UNTARGETED)}
        chosen = {"", "TurnOn", "TurnOff", *rng.sample(list(self.tools), 4), *["LightSet"] * (rng.random() < 0.6)}
        self.commands = [command for command in _COMMANDS if command[0] in chosen]
        self.keys = rng.choice(
            (("names", "domain", "areas"),) * 2 + (("name", "type", "room"), ("name", "domain", "area"))
        )
        self.heading = choose(rng, rng.choice(_HEADINGS))

    def _tool(self, prefix: str, name: str) -> Schema:
        description, *own = (_TOOLS | _UNTARGETED)[name]
        target = [f"{key}?: str" + f" # {note}" * self.described for key, note in _TARGET.items()]
        if name.startswith(("Turn", "Light", "SetPos")) or self.rng.random() < 0.5:
            fixed = next(domains for tool_name, domains, _ in _COMMANDS if tool_name == name).split()
            kind = f"enum[{fixed[0]}]" if len(fixed) == 1 and name != "SetPosition" else "str"
            target.append(f"domain?: list[{kind}]" if self.listed_domains else f"domain?: {kind}")
        if self.classes and name.startswith(("Turn", "SetPos")):
            target.append("device_class?: list[enum[tv,speaker,outlet,blind,curtain,shade,shutter,garage,door,gate]]")
        target = [] if name in _UNTARGETED else ["entity_id: str"] if self.by_id else target
        return tool(prefix + name, choose(self.rng, description), *target, *own)

    def devices(self, commands: list[tuple[str, str, str]]) -> list[_Device]:
        """Return a device for each command, and some that nobody asks for."""
        rng, areas = self.rng, self.rng.sample(self.areas, 3)
        domains = [rng.choice(command[1].split()) for command in commands if command[1]]
        devices = {}
        for domain in [*domains, *rng.choices([*_NAMES, *domains * 3], k=rng.choice((0, 1, 2)) or not domains)]:
            area = rng.choice(areas)
            name = choose(rng, _NAMES[domain]).replace("@", area).replace("¤", values.fake(rng, "first_name"))
            devices[name] = _Device(name, domain, area)
        return rng.sample(list(devices.values()), len(devices))

    def listed(self, devices: list[_Device]) -> str:
        if self.by_id:
            entries = [{"entity_id": device.id, "name": device.name} for device in devices]
            return f"{choose(self.rng, _HEADINGS[0])}\n{listings.as_text(self.rng, entries)}"
        entries = [dict(zip(self.keys, device, strict=True)) for device in devices]
        return "" if self.rng.random() < 0.08 else f"{self.heading}\n{listings.as_text(self.rng, entries, 0.7)}".strip()

    def request(self, command: tuple[str, str, str], devices: list[_Device], listed: bool) -> Turn:
        rng, (name, domains, pattern) = self.rng, command
        text, words, arguments = values.fill(rng, choose(rng, pattern)), "", dict[str, Any]()
        if domains:
            device = rng.choice([device for device in devices if device.domain in domains.split()])
            words, arguments = self._target(name, device, devices, listed)
        own = {"#": self._value(name), "~": choose(rng, _COLOURS), "^": f"{rng.randint(2, 45)} minute"}
        if "#" in text:
            arguments[(_TOOLS | _UNTARGETED)[name][1].split(":")[0].rstrip("?")] = own["#"]
        if "~" in text:
            arguments["color"] = own["~"]
        if "^" in text:
            arguments["minutes"] = int(own["^"].split()[0])
        text = re.sub("[@#~^]", lambda mark: str((own | {"@": words})[mark[0]]), text)
        return Turn(
            text, (Call(self.tools[name]["name"], {} if name == "GetLiveState" else arguments),) if name else ()
        )

    def _value(self, name: str) -> str | int:
        if name == "Broadcast":
            return texts.TEXTS["saying"](self.rng)
        if name.startswith("List"):
            return texts.worded(self.rng, _GOODS)
        return self.rng.randint(16, 26) + 50 * self.rng.randint(0, 1) if "Temp" in name else 5 * self.rng.randint(1, 20)

    def _target(self, name: str, device: _Device, devices: list[_Device], listed: bool) -> tuple[str, dict[str, Any]]:
        """Return the words for a device, or for those of its kind somewhere, and the arguments that they stand for."""
        rng = self.rng
        if not self.by_id and name in _TOOLS and rng.random() < 0.4 and (group := self._group(name, device, listed)):
            return (
                group
                if all(group[0].lower() != f"the {each.name}".lower() for each in devices)
                else self._named(name, device, listed)
            )
        words, arguments = self._named(name, device, listed)
        noun = device.name.removeprefix(f"{device.area} ").lower()
        if listed and noun != device.name.lower() and rng.random() < 0.25:
            if device.domain not in _PLURALS and sum(noun in each.name.lower() for each in devices) == 1:
                words = rng.choice((f"the {noun}", f"the {noun} in the {device.area.lower()}"))
        elif device.area not in device.name and device.domain in _PLURALS and not self.by_id and rng.random() < 0.1:
            words += f" in the {device.area.lower()}"
            arguments["area"] = device.area if listed else device.area.lower()
        return words, arguments

    def _named(self, name: str, device: _Device, listed: bool) -> tuple[str, dict[str, Any]]:
        said = device.name.lower() if self.rng.random() < 0.75 else device.name
        words = said if "'" in said or device.domain == "scene" or self.rng.random() < 0.15 else f"the {said}"
        if self.by_id and name in _TOOLS:
            return words, {"entity_id": device.id}
        return words, {"name": device.name if listed else said}

    def _group(self, name: str, device: _Device, listed: bool) -> tuple[str, dict[str, Any]] | None:
        rng, room = self.rng, device.area.lower()
        place = {"area": device.area if listed else room}
        if device.domain == "climate":
            return choose(rng, f"(the {room}|the (temperature|heating) in the {room}|the {room} temperature)"), place
        if name in ("MediaPause", "MediaUnpause"):
            return f"the music in the {room}", place
        if device.domain not in _PLURALS:
            return None
        things, roll = choose(rng, _PLURALS[device.domain]), rng.random()
        words = choose(
            rng, f"((the|all the|the|all) {things} in the {room}|(the|the|all the|) {room} {things})"
        ).strip()
        if roll < 0.15:
            floor = choose(rng, _FLOORS)
            words, place = f"{choose(rng, '(the|all the)')} {things} {floor}", {"floor": floor.removeprefix("on the ")}
        elif roll < 0.25:
            words, place = f"{choose(rng, '(all|all the|all of the)')} {things}", {}
        if device.domain == "cover" and self.classes:
            return words, place | {"device_class": [things.removesuffix("s")]}
        if name.startswith("Turn") or not place:
            if "domain" not in self.tools[name]["parameters"]["properties"]:
                return None
            place = place | {"domain": [device.domain] if self.listed_domains else device.domain}  # type: ignore[dict-item]
        return words, place
