// The layout of a handout's PDF. `pdf.py` describes the contents in `handout.json`.

#let handout = json("handout.json")

#let muted = rgb("#5d6873")
#let rule = 0.6pt + rgb("#d3d8de")
#let arm-colours = (rgb("#0072b2"), rgb("#e69f00"))
#let arm-tints = (a: rgb("#d9eaf3"), b: rgb("#fbeccb"))
#let code-fonts = ("DejaVu Sans Mono", ..handout.fonts)
#let tallest-group = 170mm // A taller one may be split, or it would leave most of a page empty.

#let direction(is-rtl) = if is-rtl { rtl } else { ltr }
// An isolated text reads in its own direction, and cannot change places with its neighbours.
#let isolated(words) = "\u{2068}" + words + "\u{2069}"

#let span(item) = {
  if "file" in item {
    let drawing = image(item.file, alt: item.alt, width: item.width * 1em, height: item.height * 1em)
    return box(baseline: item.depth * 1em, drawing)
  }
  let body = item.text.split("\n").map(line => [#line]).join(linebreak())
  if item.code { body = text(font: code-fonts, size: 0.95em)[\u{2066}#body\u{2069}] }
  if item.italic { body = emph(body) }
  if item.bold { body = strong(body) }
  body
}

#let figures-table(item) = {
  let cells(row) = {
    if row.len() == 2 {
      (isolated(row.at(0)), table.cell(colspan: 2, isolated(row.at(1))))
    } else {
      row.map(isolated)
    }
  }
  table(
    columns: (3fr, 2fr, 2fr),
    align: (start + horizon, center + horizon, center + horizon),
    inset: 6pt,
    stroke: (x, y) => (bottom: if y == 0 and x > 0 { 2pt + arm-colours.at(x - 1) } else { rule }),
    table.header(..item.header.map(name => strong(isolated(name)))),
    ..item.rows.map(cells).flatten(),
  )
}

#let listing(item) = {
  set text(font: code-fonts, size: 8pt, dir: ltr)
  set align(left)
  let look = if item.output { (stroke: (left: 2pt + rgb("#d3d8de"))) } else { (fill: rgb("#f4f5f7")) }
  block(width: 100%, inset: (y: 4pt), spacing: 0.9em, ..look, {
    for (mark, line) in item.lines {
      let fill = arm-tints.at(mark, default: none)
      let body = par(hanging-indent: 3em, leading: 0.5em, if line == "" { " " } else { line })
      block(width: 100%, inset: (x: 6pt, y: 2.2pt), spacing: 0pt, fill: fill, body)
    }
  })
}

#let together(body) = layout(room => {
  let height = measure(body, width: room.width).height
  block(width: 100%, breakable: height > tallest-group, body)
})

#let render(item) = {
  let inner = item.at("inner", default: ()).map(render).join()
  if item.kind == "heading" {
    heading(level: item.level, item.text)
  } else if item.kind == "text" {
    set text(size: 1.1em, fill: muted) if item.tone == "summary"
    set text(size: 0.85em, fill: muted) if item.tone == "note"
    set text(weight: "bold") if item.tone in ("question", "headline")
    set text(fill: arm-colours.at(0)) if item.tone == "headline"
    block(width: 100%, sticky: item.tone == "question", inner)
  } else if item.kind == "paragraph" {
    set text(dir: direction(item.rtl))
    set text(weight: "bold") if item.heading
    block(width: 100%, sticky: item.heading, align(start, par(item.spans.map(span).join())))
  } else if item.kind == "display" {
    block(width: 100%, breakable: false, align(center, span(item.formula)))
  } else if item.kind in ("picture", "chart") {
    let width = item.width * if item.kind == "chart" { 100% } else { 1pt }
    block(width: 100%, breakable: false, align(center, image(item.file, alt: item.alt, width: width)))
  } else if item.kind == "list" {
    set text(dir: direction(item.rtl))
    set block(spacing: 0.8em)
    let items = item.items.map(blocks => [#blocks.map(render).join()])
    if item.first == none { list(..items) } else { enum(start: item.first, ..items) }
  } else if item.kind == "quotation" {
    let side = if item.rtl { "right" } else { "left" }
    block(width: 100%, inset: ((side): 1em), stroke: ((side): 2pt + rgb("#d3d8de")), inner)
  } else if item.kind == "choices" {
    let tick-box = box(width: 0.8em, height: 0.8em, stroke: 0.6pt)
    grid(
      columns: (auto, 1fr),
      column-gutter: 0.7em,
      row-gutter: 0.8em,
      ..item.labels.map(label => (tick-box, isolated(label))).flatten(),
    )
  } else if item.kind == "table" {
    together(figures-table(item))
  } else if item.kind == "listing" {
    listing(item)
  } else if item.kind == "group" and item.boxed {
    together(block(width: 100%, inset: 11pt, radius: 4pt, stroke: 0.7pt + rgb("#b4bac0"), inner))
  } else if item.kind == "group" {
    together(inner)
  } else if item.kind == "page-break" {
    pagebreak(weak: true)
  }
}

#set document(title: handout.title)
#set text(font: handout.fonts, size: 9.8pt, fill: rgb("#1d232a"))
#set text(lang: handout.language, dir: direction(handout.rtl))
#set par(leading: 0.72em, spacing: 1.25em)
#set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 22mm), footer: context {
  set text(size: 8pt, fill: muted)
  grid(columns: (1fr, auto), column-gutter: 2em, handout.title, counter(page).display())
})

#show heading: set block(above: 1.7em, below: 1em)
#show heading.where(level: 1): set text(size: 19pt)
#show heading.where(level: 2): set text(size: 12.5pt)
#show heading.where(level: 2): set block(width: 100%, inset: (bottom: 5pt), stroke: (bottom: rule))
#show heading.where(level: 3): set text(size: 11pt)

#handout.parts.map(render).join()
