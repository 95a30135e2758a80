// Reads the arrays that have a value for each tile. `_TileVectors` in data.py describes how they are stored.

class TileVectors {
  constructor({ vectors, pieces, positions, num_ipus }) {
    Object.assign(this, { vectors, pieces, tilesPerIpu: positions.length, numTiles: positions.length * num_ipus });
  }

  valueAt(vector, tile) {
    const runs = this.pieces[this.vectors[vector][Math.floor(tile / this.tilesPerIpu)]];
    let [run, rest] = [0, tile % this.tilesPerIpu];
    for (; rest >= runs[run]; run += 2) rest -= runs[run];
    return runs[run + 1];
  }

  // Adds up vectors, each given as [vector, weight].
  sum(terms) {
    const weights = new Map();
    for (const [vector, weight] of terms) weights.set(vector, (weights.get(vector) ?? 0) + weight);
    const values = new Float64Array(this.numTiles);
    for (const [vector, weight] of weights) {
      let tile = 0;
      for (const runs of this.vectors[vector].map((piece) => this.pieces[piece])) {
        for (let run = 0; run < runs.length; run += 2) {
          for (const end = tile + runs[run]; tile < end; tile++) values[tile] += weight * runs[run + 1];
        }
      }
    }
    return values;
  }
}
