// The README's calls, as a TypeScript program makes them. It has no cast and no `any`.
import createClient from "openapi-fetch";
import type { paths } from "./fitline.js";

export async function run(baseUrl: string, table: string) {
  const client = createClient<paths>({ baseUrl });

  const { data: dataset } = await client.POST("/datasets", {
    body: table,
    bodySerializer: (body) => body,
    headers: { "Content-Type": "text/csv" },
  });
  if (!dataset) throw new Error("The upload failed.");

  const { data: job, error } = await client.POST("/jobs", {
    params: { query: { wait: 60 } },
    body: { dataset: dataset.id, target: "price", regressor: "ridge", name: "houses" },
  });
  if (error) throw new Error(error.detail);

  const row = { area: 120, rooms: 4, age: 20, district: "north", garden: true };
  const { data } = await client.POST("/predict", {
    body: { model: "houses", interval: 0.9, rows: [row] },
  });
  if (!data) throw new Error("The prediction failed.");
  const predictions: number[] = data.predictions;

  const { data: batch } = await client.POST("/models/{ref}/batches", {
    params: { path: { ref: "houses" }, query: { wait: 60 } },
    body: { dataset: dataset.id },
  });
  if (!batch?.result) throw new Error("The batch failed.");
  const drifts: number[] = batch.result.drift.map((each) => each.psi);

  const { data: fetched } = await client.GET("/jobs/{id}", { params: { path: { id: batch.id } } });
  const r2: number | null | undefined = fetched?.result?.metrics?.r2;

  return { status: job.status, predictions, drifts, r2 };
}

export const search: paths["/jobs"]["post"]["requestBody"]["content"]["application/json"] = {
  dataset: "ds_0123456789abcdef0123",
  target: "price",
  compare: [{ regressor: "ridge", search: { alpha: { low: 0.1, high: 10 } } }],
  cv: { folds: 3 },
  test: { fraction: 0.2 },
};

// @ts-expect-error: a job needs its target.
export const wrong: typeof search = { dataset: "ds_0123456789abcdef0123" };
