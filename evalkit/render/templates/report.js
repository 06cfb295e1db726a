// Pages and filters the report's rows. Each holds its escaped HTML, its candidate and a grade per metric.
const element = (id) => document.getElementById(id);
const size = Number(element("data").dataset.page);
const rows = JSON.parse(element("data").textContent);
const form = element("filters");
const entities = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&quot;": '"', "&#39;": "'" };
let shown = rows;
let page = 0;

function words(row) {
  row.words ??= row.html.replace(/<[^>]*>/g, "").replace(/&[#\w]+;/g, (entity) => entities[entity]).toLowerCase();
  return row.words;
}

function filter() {
  const { search, metric, show, candidate, sort } = Object.fromEntries(new FormData(form));
  const wanted = search.trim().toLowerCase();
  shown = rows.filter(
    (row) =>
      (show === "all" || row.flags[metric].includes(show)) &&
      (candidate === "" || row.candidate === Number(candidate)) &&
      (!wanted || words(row).includes(wanted)),
  );
  const rank = (row) => (row.goodness[metric] === null ? Number.MAX_VALUE : sort * row.goodness[metric]);
  if (sort !== "0") shown.sort((one, other) => rank(one) - rank(other));
  turn(0);
}

function turn(to) {
  page = to;
  const start = page * size;
  const end = Math.min(start + size, shown.length);
  element("rows").innerHTML = shown.slice(start, end).map((row) => row.html).join("");
  const [first, last, all] = [start + 1, end, shown.length].map((number) => number.toLocaleString("en"));
  element("status").textContent = shown.length ? `${first}–${last} of ${all}` : "No row matches.";
  element("previous").disabled = page === 0;
  element("next").disabled = end === shown.length;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
element("previous").addEventListener("click", () => turn(page - 1));
element("next").addEventListener("click", () => turn(page + 1));
for (const id of ["filters", "previous", "next"]) element(id).hidden = false;
filter();
