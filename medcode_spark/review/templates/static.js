showChart(JSON.parse(byId("content").textContent));
