"""Print the shape of a CSV file and a summary of each column."""

import argparse
import csv
import math
import sys
from collections import Counter


def number(text):
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def describe(name, counts):
    blank = counts.pop("", 0)
    facts = [f"{blank} blank", f"{len(counts)} distinct"]
    numbers = {text: value for text in counts if (value := number(text)) is not None}
    if numbers:
        count = sum(counts[text] for text in numbers)
        total = math.fsum(value * counts[text] for text, value in numbers.items())
        low, high = min(numbers.values()), max(numbers.values())
        facts.append(f"{count} numbers from {low:.15g} to {high:.15g}, sum {total:.15g}")
    if words := [f"{text[:40]!r} x{n}" for text, n in counts.most_common() if text not in numbers][:5]:
        facts.append("text: " + ", ".join(words))
    return f"{name}: {'; '.join(facts)}"


def profile(file, delimiter):
    rows = (row for row in csv.reader(file, delimiter=delimiter) if any(map(str.strip, row)))
    header = next(rows, [])
    columns, widths = [Counter() for _ in header], Counter()
    for row in rows:
        widths[len(row)] += 1
        for index, counts in enumerate(columns):
            counts[row[index].strip() if index < len(row) else ""] += 1
    print(f"{sum(widths.values())} rows, {len(header)} columns, split at {delimiter!r}")
    if uneven := sum(widths.values()) - widths[len(header)]:
        print(f"Warning: {uneven} rows are not as wide as the first. Check the header and the delimiter.")
    for name, counts in zip(header, columns):  # noqa: B905  (the sandbox's Python may be older than 3.10)
        print(describe(name, counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--delimiter", help="default: the commonest of , ; tab and | in the first line")
    parser.add_argument("--encoding", default="utf-8-sig")
    options = parser.parse_args()
    try:
        with open(options.file, newline="", encoding=options.encoding) as file:
            delimiter = options.delimiter or max(",;\t|", key=file.readline().count)
            file.seek(0)
            profile(file, delimiter)
    except UnicodeError:
        sys.exit(f"{options.file} is not in {options.encoding}. Try --encoding cp1252 or utf-16.")
    except (OSError, LookupError, TypeError, csv.Error) as error:
        sys.exit(f"{options.file}: {error}")


if __name__ == "__main__":
    main()
