"""The values that the layers pass to each other: conversations, tools, answers, proposals, decisions and errors."""
