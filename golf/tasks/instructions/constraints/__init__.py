"""The checkers of IFEval, IFEvalG and IFBench. To add one, mark a function `@checks("its:id")` and test it.

Where we depart from the official checkers:
- Sentences are split by Punkt with a short list of abbreviations. 679 of 691 published answers get the same count.
- `words:start_verb` takes a word's usual part of speech, so "Picture" fails.
- langdetect is seeded. Keywords and markers are text and no patterns, so `C++` works.
- A `letter` such as `#` is counted as given, and a missing argument is refused, where they draw one at random.
- Broken CSV and too deeply nested JSON are "not met", where they raise.

Where an official checker contradicts its prompt, we follow it, and where it is stricter the critique states its rule:
- Keyword counts include words inside longer words. `word_once` fails a second use, and `exclude_word_harder` sees a
  word only in the same case and between spaces. `word_count_different_numbers` applies a relation that is not asked.
- `postscript` takes its marker anywhere, `constrained_response` text around it, and `multiple_sections` more sections.
- `number_bullet_lists` counts a `---` rule. `response_language` passes text without letters.
- `keywords:palindrome` takes "a", and `no_adjacent_consecutive` descending initials.
- `repeat_phrase` lets all but the last repeat be unchanged, and `repeat_change` takes any difference.
- `copy_span_idx` leaves out the last character. `repeat_span` takes word indices for characters.
- `counting_composition`, `count_unique`, `keyword_specific_position` and `words_position` count marks as words.
- `overlap` compares trigrams of characters. `sentence_words` does not check that the words differ.
- `sentence_type`, `sentence_balance`, `sub-bullets`, `quote_unquote` and `words_japanese` pass with nothing to count.
- `increment`, `alliteration_increment`, `last_first` and `line_indent` pass a single sentence or line.
- `conjunctions` counts "And", "and" and "and," as three. `title_case` also wants capitals on "of" and "the".
- `thesis` checks only the first section, `no_bullets_bullets` takes any ending, and `custom:` mostly checks the form.
"""
