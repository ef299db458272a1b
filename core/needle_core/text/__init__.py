"""Reading English: words, sentences, numbers, units, dates and records."""
