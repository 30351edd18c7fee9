-- A pandoc filter that keeps only a document's paragraphs. Plain output would draw tables and lists with dashes,
-- number the footnotes and describe the pictures, and a model would learn all that as prose.

local function nothing()
  return {}
end

local function its_words(element)
  return element.content
end

function Pandoc(document)
  local paragraphs = pandoc.List()
  local function keep_words(block)
    paragraphs:insert(pandoc.Para(block.content))
  end
  local function keep_lines(block)
    paragraphs:insert(pandoc.RawBlock("plain", block.text))
  end
  local function keep_verses(block)
    paragraphs:insert(block)
  end

  local text = document.blocks:walk({
    Note = nothing,
    Image = nothing,
    SmallCaps = its_words,
    Strikeout = its_words,
    Subscript = its_words,
    Superscript = its_words,
  })
  text:walk({ Para = keep_words, Plain = keep_words, Header = keep_words, CodeBlock = keep_lines, LineBlock = keep_verses })
  return pandoc.Pandoc(paragraphs)
end
