ingot_component(grammar
  SOURCES constraint.cpp grammar.cpp json_schema.cpp json_syntax.cpp keywords.cpp matcher.cpp number_range.cpp
          pattern.cpp schema.cpp token_trie.cpp
  USES text)
