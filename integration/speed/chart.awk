# Draws the first table of docs/performance.md:
#   awk -f integration/speed/chart.awk docs/performance.md > docs/performance.svg
BEGIN { FS = " *[|] *"; target = 680 }

# A doubling is 60 pixels, and better is to the right.
function x(ratio) { return target + (atMost ? -60 : 60) * log(ratio / goal) / log(2) }

rows && !/^[|]/ { exit }

$3 ~ /^(≥|≤) / && $4 + 0 > 0 {
	gsub(/`/, "", $2); split($3, bound, " "); split($5, range, " to ")
	atMost = bound[1] == "≤"; goal = bound[2]; y = 30 + 24 * ++rows
	body = body sprintf("<text x=\"10\" y=\"%d\">%s: %s</text><path d=\"M%d %dH%d\" stroke=\"#999\"/><circle cx=\"%d\" cy=\"%d\" r=\"5\" fill=\"%s\"/>\n",
		y + 4, $2, $4, x(range[1]), y, x(range[2]), x($4), y, x($4) >= target ? "#0072b2" : "#d55e00")
}

END {
	printf "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 900 %d\" font-family=\"sans-serif\" font-size=\"13\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n", y + 20
	for (i = split("4x worse,2x worse,target,2x better,4x better", ticks, ","); i > 0; i--)
		printf "<text x=\"%d\" y=\"24\" text-anchor=\"middle\" font-size=\"11\">%s</text><path d=\"M%d 32V%d\" stroke=\"%s\"/>\n",
			target + 60 * (i - 3), ticks[i], target + 60 * (i - 3), y + 12, i == 3 ? "#000" : "#ddd"
	print body "</svg>"
}
