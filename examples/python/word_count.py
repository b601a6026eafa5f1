"""Reports each word of a text with how often it occurs."""

import forebay

job = forebay.Job()
words = job.read("lines", job.input(), str).flat_map("words", str.split)
words.key_by().aggregate("count", forebay.aggregate.count()).write("results", job.output())
job.main()
